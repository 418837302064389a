"""TensorRT engines and the CUDA kernels around them."""
