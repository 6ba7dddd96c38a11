#include "abele/version.hpp"

namespace abele {

std::string_view version() { return ABELE_VERSION; }

}  // namespace abele
