function(rbfcs_add_cpu_backend name vector_bytes)
  rbfcs_add_backend(${name} cpu ${RBFCS_SHARED_PASSES}
    alias.cpp bisect.cpp blas.cpp copies.cpp credit.cpp device.cpp draw.cpp farthest.cpp
    lewis.cpp noise.cpp pool.cpp prune.cpp seed.cpp)
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE RBFCS_VECTOR_BYTES=${vector_bytes})
  target_compile_options(${name} PRIVATE
    -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast ${ARGN})
endfunction()

rbfcs_add_cpu_backend(baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  rbfcs_add_cpu_backend(avx2 32 -mavx2 -mfma)
  rbfcs_add_cpu_backend(avx512 64
    -mfma -mavx512f -mavx512dq -mavx512vl -mavx512bw -mprefer-vector-width=512)
endif()
if(RBFCS_TEST_BACKENDS)
  # AVX-512's lane counts on any processor.
  rbfcs_add_cpu_backend(lanes512 64 -O1)
endif()
