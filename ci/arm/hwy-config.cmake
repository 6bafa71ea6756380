# Debian has no Highway 1.4. NEON needs no choice at run time, so the headers in .env/ are enough.
add_library(hwy::hwy INTERFACE IMPORTED GLOBAL)
target_compile_definitions(hwy::hwy INTERFACE HWY_HEADER_ONLY HWY_COMPILE_ONLY_STATIC)
target_include_directories(hwy::hwy INTERFACE ${debian}/include)
