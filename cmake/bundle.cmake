# Run by `cmake --install`. Copies all that `linked` loads from the folder `source` into `bundle`, so
# that the installation outlives the checkout. Conda's libraries look for each other beside themselves.
cmake_policy(VERSION 3.25)
# MKL picks its kernels at run time, by the processor.
file(GLOB kernels ${source}/libmkl_def.so.* ${source}/libmkl_mc3.so.* ${source}/libmkl_avx*.so.*
  ${source}/libmkl_vml_*.so.*)
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${linked} DIRECTORIES ${source}
  RESOLVED_DEPENDENCIES_VAR needed CONFLICTING_DEPENDENCIES_PREFIX conflicting
  PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|dl|m|pthread|rt|util)\\.so.*|libdifftest_.*)$")
foreach(name IN LISTS conflicting_FILENAMES)
  list(APPEND needed ${source}/${name})
endforeach()
if(needed MATCHES "libmkl_")
  list(APPEND needed ${kernels})
endif()
foreach(library IN LISTS needed)
  cmake_path(GET library FILENAME name)
  if(EXISTS ${source}/${name})
    file(INSTALL ${source}/${name} DESTINATION ${CMAKE_INSTALL_PREFIX}/${bundle}
      USE_SOURCE_PERMISSIONS FOLLOW_SYMLINK_CHAIN)
  endif()
endforeach()
