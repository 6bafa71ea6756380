#pragma once

#include <string_view>

#include "ir/files/tensor_file.h"

namespace difftest {

bool IsZip(std::string_view bytes);

// Reads what numpy.savez and numpy.savez_compressed write. Throws InputError.
TensorFile ParseNpz(std::string_view bytes);

// Reads one array, in either byte order and either of C and Fortran order.
Tensor ParseNpy(std::string_view bytes);

}  // namespace difftest
