# Run by `cmake --install`. Copies all that `linked` loads from the folder `source` into `bundle`, so
# that the installation outlives the checkout. Conda's libraries look for each other beside themselves.
cmake_policy(VERSION 3.25)

function(add_to_bundle name)
  file(INSTALL ${source}/${name} DESTINATION ${CMAKE_INSTALL_PREFIX}/${bundle}
    USE_SOURCE_PERMISSIONS FOLLOW_SYMLINK_CHAIN)
  # But conda-forge's SQLiteCpp names sqlite by its whole path, at which file(GET_RUNTIME_DEPENDENCIES)
  # gives up too. In the copy, the name and the folder change places, with a NUL between them.
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${source}/${name} OUTPUT_VARIABLE headers
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "NEEDED +/[^\n]+" paths "${headers}")
  foreach(path IN LISTS paths)
    cmake_path(GET path FILENAME needed)
    add_to_bundle(${needed})
    execute_process(COMMAND env LC_ALL=C sed -zEi --follow-symlinks "s|^(/.*)/(${needed})$|\\2\\x00\\1|"
      $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${bundle}/${name} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

execute_process(COMMAND ldd ${linked} OUTPUT_VARIABLE loaded COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\t\n ]+ =>" names "${loaded}")
list(TRANSFORM names REPLACE " =>" "")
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
