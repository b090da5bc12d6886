"""How the weights of the default ROI prediction are made. This package needs PyTorch: the `train` extra."""
