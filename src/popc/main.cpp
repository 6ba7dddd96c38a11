// popc checks codelets and packs them into a .gp file, for Graph::addCodelets.

#include <algorithm>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "abele/version.hpp"
#include "core/files.hpp"
#include "poplar/IPUModel.hpp"
#include "poplar/codelets/compiler.hpp"
#include "poplar/codelets/package.hpp"

namespace abele::codelets {
namespace {

constexpr std::string_view usage = R"(usage: popc [FLAG...] SOURCE... -o FILE.gp

Checks that codelets compile, and packs them with their headers for Graph::addCodelets.

  -I FOLDER                  look for headers there
  -D NAME[=VALUE], -U NAME   define or undefine a macro
  -O, -g, -W, -f, -m, -std=  go to the host's compiler, which is $ABELE_CXX or c++
  --target LIST              has no effect
  --help, --version
)";

/// A compiler's flags, such as -Wall and -DN=3, are not of a form that option parsers take.
void popc(std::vector<std::string> words) {
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
    std::cout << usage;
    return;
  }
  if (std::ranges::count(words, "--version") > 0) {
    std::cout << "popc (Abele) " << version() << '\n';
    return;
  }

  const auto flag = std::ranges::find(words, "-o");
  require(words.end() - flag >= 2, "name the output with -o FILE.gp; see popc --help");
  const std::string output = std::move(flag[1]);
  words.erase(flag, flag + 2);

  Sources sources;
  for (const std::string& path : sources.addFlags(words)) {
    const poplar::CodeletFileType type = fileTypeOf(path, poplar::CodeletFileType::Auto);
    require(type != poplar::CodeletFileType::Object,
            "'{}' is packed already; give popc its sources, or give it to addCodelets", path);
    std::error_code absent;
    require(!std::filesystem::equivalent(path, output, absent),
            "'{}' is both a source and the output", path);
    sources.files.push_back({path, type == poplar::CodeletFileType::CSource});
  }
  require(!sources.files.empty(), "there is no source file; see popc --help");

  const Workshop workshop(poplar::IPUModel().numWorkerContexts);
  std::cerr << compile(workshop, sources).warnings;
  const std::string package = pack(workshop, sources);
  writeFileAtomically(output, [&](std::ostream& stream) { stream << package; });
}

}  // namespace
}  // namespace abele::codelets

int main(int count, char** words) {
  try {
    abele::codelets::popc({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "popc: " << error.what() << '\n';
    return 1;
  }
}
