set_source_files_properties(${RBFCS_SHARED_PASSES} PROPERTIES LANGUAGE CUDA)
rbfcs_add_backend(cuda cuda ${RBFCS_SHARED_PASSES} ${RBFCS_CUDA_PASSES})
target_include_directories(cuda PRIVATE .)
target_compile_options(cuda PRIVATE --extended-lambda --expt-relaxed-constexpr -Xptxas=-warn-spills)
set_target_properties(cuda PROPERTIES
  CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)
