cmake_minimum_required(VERSION 3.24)
project(rbfcs LANGUAGES CXX)

set(RBFCS_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for where nvcc is found")
set(RBFCS_SANITIZE "" CACHE STRING "For -fsanitize=, such as address,undefined")
option(RBFCS_TEST_BACKENDS "Also build the back ends that only the tests use" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

include_directories(csrc)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-psabi>")

pybind11_add_module(features NO_EXTRAS csrc/bindings/features.cpp)
install(TARGETS features DESTINATION rbfcs/_native)

if(RBFCS_SANITIZE)
  add_compile_options(-fsanitize=${RBFCS_SANITIZE} -fno-sanitize-recover=all -O2 -g1
    -fno-sanitize-address-use-after-scope)  # which keeps vectors out of registers
  add_link_options(-fsanitize=${RBFCS_SANITIZE})
endif()

# The passes that are written once, against whichever backend.h is on the include path.
set(RBFCS_SHARED_PASSES clusters.cpp fingerprint.cpp kernel.cpp lewis.cpp lift.cpp masses.cpp
  nearest.cpp place.cpp project.cpp step.cpp survey.cpp)
list(TRANSFORM RBFCS_SHARED_PASSES PREPEND ${PROJECT_SOURCE_DIR}/csrc/core/)
set(RBFCS_CUDA_PASSES alias.cu blas.cu device.cu draw.cu lewis.cu noise.cu)
list(TRANSFORM RBFCS_CUDA_PASSES PREPEND ${PROJECT_SOURCE_DIR}/csrc/cuda/)

foreach(part passes pairs cpu cuda)
  add_library(bind_${part} OBJECT csrc/bindings/${part}.cpp)
  target_link_libraries(bind_${part} PRIVATE pybind11::module)
  target_compile_options(bind_${part} PRIVATE -O2)
endforeach()

# Each back end is a module of its own, rbfcs._native.<name>.passes, so the linker can never hand
# one instruction set's copy of an inline function to another.
function(rbfcs_add_backend name device)
  python_add_library(${name} MODULE WITH_SOABI ${ARGN})
  target_link_libraries(${name} PRIVATE bind_passes bind_pairs bind_${device} Threads::Threads)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME passes LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules/${name})
  install(TARGETS ${name} DESTINATION rbfcs/_native/${name})
  install(FILES ${PROJECT_SOURCE_DIR}/csrc/bindings/passes.pyi DESTINATION rbfcs/_native/${name})
endfunction()

add_subdirectory(csrc/cpu)

if(RBFCS_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(RBFCS_CUDA ${CMAKE_CUDA_COMPILER})
endif()
if(RBFCS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Turing by PTX; Ampere and Ada, and Hopper, by machine code; newer GPUs by Hopper's PTX.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90)
  endif()
  enable_language(CUDA)
  add_subdirectory(csrc/cuda)
endif()

if(RBFCS_TEST_BACKENDS)
  add_subdirectory(tests/emulator)
endif()
