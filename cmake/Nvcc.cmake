# Sets TIGHTLANE_NVCC if this machine has CUDA's compiler.
find_program(TIGHTLANE_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH ENV CUDA_HOME
             PATHS /usr/local/cuda PATH_SUFFIXES bin)
