"""Take the sampling noise out of a cue's effect on pixels.

The effect is estimated from the few examples that contradict the cue, so it carries a faint ghost of them. Swapping
would stamp that ghost on every image, and a network can read the old cue, and so the label, from it. A real cue is
usually sparse in pixels (a mark) or in frequencies (a colour, a texture), and the ghost is small everywhere.
"""

import numpy as np
from scipy.fft import dctn, idctn

# Coefficients within two standard errors of zero are dropped.
THRESHOLD = 2.0**2
IMAGE = (1, 2, 3)


def garrote(values: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, float]:
    """b max(0, 1 - λσ² / b²) for each coefficient, and Stein's unbiased estimate of the total squared error."""
    share = np.minimum(THRESHOLD * variances / (np.square(values) + 1e-20), 1)
    slope = np.where(share < 1, 1 + share, 0)
    return values * (1 - share), float((np.square(values * share) + variances * (2 * slope - 1)).sum())


def denoised(effects: np.ndarray, noise: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Centred effects [C, 3, H, W], shrunk in whichever basis is estimated to leave less error.

    `noise` [C] is each effect's variance as a share of that of one example's residual [n, 3, H, W].
    """
    noise = noise[:, None, None, None]
    in_pixels, pixel_error = garrote(effects, noise * residuals.var(0))
    waves, wave_residuals = (dctn(each, axes=IMAGE, norm="ortho") for each in (effects, residuals))
    in_waves, wave_error = garrote(waves, noise * wave_residuals.var(0))
    return in_pixels if pixel_error < wave_error else idctn(in_waves, axes=IMAGE, norm="ortho")
