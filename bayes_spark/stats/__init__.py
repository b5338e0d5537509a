"""Statistics that add up, and the kernels that gather them."""
