# The CUDA back end's own sources, compiled for the host against the headers in this folder.
set_source_files_properties(${RBFCS_CUDA_PASSES} PROPERTIES LANGUAGE CXX)
rbfcs_add_backend(emulator cuda ${RBFCS_SHARED_PASSES} ${RBFCS_CUDA_PASSES} cublas.cpp threads.cpp)
target_include_directories(emulator PRIVATE . ${PROJECT_SOURCE_DIR}/csrc/cuda)
# The fortified longjmp refuses to change stacks.
target_compile_options(emulator PRIVATE
  -O1 -fno-strict-aliasing -Wno-unknown-pragmas -U_FORTIFY_SOURCE)
if(RBFCS_SANITIZE MATCHES "address")
  # ASan can't follow the fibers' stacks. It still checks every array that a kernel is given.
  target_compile_options(emulator PRIVATE --param=asan-stack=0)
endif()
