# params.yaml as it is. Naming the generator lets --data be a local copy of MNIST.
data:
  generator: digits
