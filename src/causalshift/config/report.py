"""The `report:` section: how much the pictures show. Changing it trains nothing."""

from pydantic import Field

from causalshift.config.base import Options


class ReportOptions(Options):
    cam_images: int = Field(default=8, ge=1, le=32)
    tsne_points: int = Field(default=600, ge=10, le=20000)
