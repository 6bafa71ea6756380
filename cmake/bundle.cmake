# Run by `cmake --install`. Copies all that `linked` loads from the folder `source` into `bundle`, so
# that the installation outlives the checkout. Conda's libraries look for each other beside themselves.
cmake_policy(VERSION 3.25)

find_program(patchelf patchelf HINTS ${source}/../bin REQUIRED)

function(add_to_bundle name)
  file(INSTALL ${source}/${name} DESTINATION ${CMAKE_INSTALL_PREFIX}/${bundle}
    USE_SOURCE_PERMISSIONS FOLLOW_SYMLINK_CHAIN)
  # But conda-forge's SQLiteCpp names sqlite by its whole path, at which file(GET_RUNTIME_DEPENDENCIES)
  # gives up too. The copy names it without the folder.
  execute_process(COMMAND ${patchelf} --print-needed ${source}/${name} OUTPUT_VARIABLE paths
    COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" paths "${paths}")
  list(FILTER paths INCLUDE REGEX "^/")
  foreach(path IN LISTS paths)
    cmake_path(GET path FILENAME needed)
    add_to_bundle(${needed})
    execute_process(COMMAND ${patchelf} --replace-needed ${path} ${needed}
      $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${bundle}/${name} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

execute_process(COMMAND ldd ${linked} OUTPUT_VARIABLE loaded COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\t\n ]+ =>" names "${loaded}")
list(TRANSFORM names REPLACE " =>" "")
# For a user who has no ONNX Runtime of their own.
if(names MATCHES "libtorch")
  list(APPEND names libonnxruntime.so.1)
endif()
# MKL picks its kernels at run time, by the processor.
if(names MATCHES "libmkl_")
  file(GLOB kernels RELATIVE ${source} ${source}/libmkl_def.so.* ${source}/libmkl_mc3.so.*
    ${source}/libmkl_avx*.so.* ${source}/libmkl_vml_*.so.*)
  list(APPEND names ${kernels})
endif()
foreach(name IN LISTS names)
  if(EXISTS ${source}/${name})
    add_to_bundle(${name})
  endif()
endforeach()
