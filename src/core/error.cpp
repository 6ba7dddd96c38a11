#include "core/error.hpp"

namespace abele {

void bug(std::string_view broken, const char* function) {
  fail<InternalError>("internal error in {}: expected {}. This is a bug in Abele.", function,
                      broken);
}

}  // namespace abele
