# The options of every file. Results repeat across compilers and vector widths only if no
# multiplication is fused with an addition.
function(sagitta_compile_options target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  # icpx reorders arithmetic by default. Its precise model allows fusing, so it must come first.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "IntelLLVM")
    target_compile_options(${target} PRIVATE -fp-model=precise -Wno-overriding-option)
  endif()
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra
                         $<$<BOOL:${SAGITTA_ARCH}>:-march=${SAGITTA_ARCH}>
                         $<$<BOOL:${SAGITTA_WERROR}>:-Werror>)
  # nvcc hands pointers to members on with parentheses of its own.
  if("cuda" IN_LIST sagitta_backends)
    target_compile_options(${target} PRIVATE -Wno-parentheses)
  endif()
  # The vectoriser of g++ 12 fuses the products of a rotation in spite of -ffp-contract=off. With
  # AVX-512 it does so even under -mno-fma.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE
                           $<IF:$<STREQUAL:${SAGITTA_ARCH},x86-64-v3>,-mno-fma,-fno-tree-vectorize>)
    # Else it copies a pack in halves, and the next load of the whole waits for both.
    if(SAGITTA_ARCH AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64"
       AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
      target_compile_options(${target} PRIVATE -mmove-max=512 -mstore-max=512)
    endif()
  endif()
endfunction()

function(sagitta_export name)
  add_library(sagitta::${name} ALIAS sagitta_${name})
  set_target_properties(sagitta_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS sagitta_${name} EXPORT sagitta)
endfunction()

# A layer exports its own include folder and no other. Only its public headers are installed.
function(sagitta_layer name)
  add_library(sagitta_${name} STATIC ${ARGN})
  sagitta_compile_options(sagitta_${name})
  target_compile_features(sagitta_${name} PUBLIC cxx_std_20)
  sagitta_export(${name})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(sagitta_${name} PUBLIC
                               $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} PATTERN detail EXCLUDE)
  endif()
endfunction()

# Makes a target's files those of one back end: see policies/backend.hpp.
function(sagitta_for_backend target backend)
  string(TOUPPER ${backend} device)
  target_link_libraries(${target} PRIVATE sagitta::core)
  target_compile_definitions(${target} PRIVATE SAGITTA_BACKEND=on_${backend} SAGITTA_FOR_${device})
  if(backend MATCHES "cuda|hip|sycl")
    target_compile_definitions(${target} PRIVATE SAGITTA_ON_DEVICE
                               $<$<BOOL:${SAGITTA_TUNING}>:SAGITTA_TUNING>)
  endif()
  if(backend STREQUAL "cuda")
    # An exact quotient or root takes ten instructions and a branch. The others are off by two units
    # in the last place at most.
    target_compile_options(${target} PRIVATE --expt-relaxed-constexpr
      "$<IF:$<BOOL:${SAGITTA_STRICT}>,--fmad=false,--prec-div=false;--prec-sqrt=false>")
  elseif(backend STREQUAL "sycl" AND SAGITTA_STRICT)
    # Else a device may be off by some units in the last place.
    set(exactly -foffload-fp32-prec-div -foffload-fp32-prec-sqrt)
    target_compile_options(${target} PRIVATE ${exactly})
    target_link_options(sagitta_base INTERFACE ${exactly})
  endif()
endfunction()

# Compiles SOURCES once for each back end, into a layer.
function(sagitta_backend_sources layer)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  foreach(backend IN LISTS sagitta_backends)
    set(objects sagitta_${layer}_${backend})
    add_library(${objects} OBJECT ${arg_SOURCES})
    sagitta_compile_options(${objects})
    sagitta_for_backend(${objects} ${backend})
    target_include_directories(${objects} PRIVATE include)
    target_link_libraries(${objects} PRIVATE ${arg_USES})
    target_sources(sagitta_${layer} PRIVATE $<TARGET_OBJECTS:${objects}>)
  endforeach()
endfunction()
