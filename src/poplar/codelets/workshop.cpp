#include "poplar/codelets/workshop.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <system_error>

#include "core/files.hpp"
#include "core/log.hpp"
#include "poplar/codelets/embedded_headers.hpp"

namespace abele::codelets {
namespace {

namespace fs = std::filesystem;

std::string causeOf(int error) { return std::generic_category().message(error); }

/// Runs a program to its end, with all its output going to a file.
bool spawn(std::vector<std::string> command, const fs::path& output) {
  logAt(LogLevel::Debug, "running {}", fmt::join(command, " "));
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  require<CompilationError>(error == 0,
                            "codelets need a C++ compiler, and '{}' cannot be run: {}. Install "
                            "one, or name it in ABELE_CXX",
                            command[0], causeOf(error));

  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    const int cause = errno;
    require<CompilationError>(cause == EINTR, "cannot wait for '{}': {}", command[0],
                              causeOf(cause));
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

}  // namespace

std::vector<std::string> processorFlags() {
#ifdef __x86_64__
  // Every processor with AVX2 also converts halves. `auto` and templates drop a short vector's
  // lower alignment, so no move may insist on more.
  if (__builtin_cpu_supports("avx2"))
    return {"-mavx2", "-mf16c", "-Wa,-muse-unaligned-vector-move"};
#endif
  return {};
}

Workshop::Workshop(unsigned workers) : workers_(workers) {
  std::error_code error;
  std::string name = fs::temp_directory_path(error) / "abele-codelets-XXXXXX";
  if (!error && ::mkdtemp(name.data()) == nullptr) error.assign(errno, std::generic_category());
  require<CompilationError>(!error, "cannot make a folder to compile codelets in (see TMPDIR): {}",
                            error.message());
  folder_ = fs::absolute(name);
}

Workshop::~Workshop() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

fs::path Workshop::write(const fs::path& name, std::string_view text) const {
  fs::path path = folder_ / name;
  std::error_code ignored;  // The file then fails to open.
  fs::create_directories(path.parent_path(), ignored);
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  const int cause = errno;
  require<CompilationError>(file.good(), "cannot write '{}': {}", path.string(), causeOf(cause));
  return path;
}

std::vector<std::string> Workshop::command(const Sources& sources) const {
  const char* chosen = std::getenv("ABELE_CXX");
  std::vector<std::string> words{chosen != nullptr && *chosen != 0 ? chosen : "c++",
                                 "-O3",
                                 "-fPIC",
                                 "-fvisibility=hidden",
                                 "-ffp-contract=off",
                                 "-fno-math-errno",
                                 "-fsigned-char",
                                 "-Wno-attributes",  // Such as [[poplar::constraint]].
                                 "-Wno-ignored-attributes",
                                 "-Wno-psabi",
                                 "-D__POPC__",
                                 fmt::format("-DABELE_WORKERS={}U", workers_)};
  for (std::string& flag : processorFlags()) words.push_back(std::move(flag));
  words.insert(words.end(), sources.flags.begin(), sources.flags.end());
  return words;
}

Workshop::Outcome Workshop::compile(const Sources& sources,
                                    const std::vector<std::string>& arguments) const {
  std::vector<std::string> words = command(sources);
  words.insert(words.end(), arguments.begin(), arguments.end());
  const fs::path messages = folder_ / "messages";
  const bool succeeded = spawn(std::move(words), messages);
  return {succeeded, readFile(messages)};
}

std::string Workshop::preprocess(const Sources& sources, const Sources::File& file) const {
  const fs::path headers = "include";
  for (const auto& [path, text] : embeddedHeaders()) write(headers / path, text);

  const fs::path output = folder_ / "preprocessed";
  std::vector<std::string> arguments{"-E", "-o", output, "-isystem", folder_ / headers,
                                     // So that __FILE__ is the same in every workshop.
                                     "-fmacro-prefix-map=" + folder_.string() + "/="};
  for (const fs::path& folder : sources.includeFolders) {
    arguments.push_back("-I" + fs::absolute(folder).string());
  }
  if (!file.isC) arguments.insert(arguments.end(), {"-include", "abele/codelet_prelude.hpp"});
  // A relative path could be taken for a flag.
  const fs::path input = std::isalnum(file.path.c_str()[0]) != 0 ? file.path : "." / file.path;
  arguments.insert(arguments.end(), {"-x", file.isC ? "c" : "c++", input});

  const Outcome outcome = compile(sources, arguments);
  require<CompilationError>(outcome.succeeded, "'{}' does not compile:\n{}", file.path.string(),
                            outcome.messages);
  return readFile(output);
}

void forEachLine(std::string_view preprocessed, const std::function<void(const Line&)>& visit) {
  std::string file;
  int number = 0;
  bool isSystem = false;
  while (!preprocessed.empty()) {
    const std::string_view text = preprocessed.substr(0, preprocessed.find('\n'));
    preprocessed.remove_prefix(std::min(text.size() + 1, preprocessed.size()));
    if (!text.starts_with("# ") || text.size() < 3 || std::isdigit(text[2]) == 0) {
      visit({text, file, number++, isSystem});
      continue;
    }
    // # number "file" flags..., where flag 3 means a system header.
    std::istringstream marker{std::string(text.substr(2))};
    marker >> number >> std::quoted(file);
    isSystem = false;
    for (int flag = 0; marker >> flag;) isSystem = isSystem || flag == 3;
    visit({{}, file, number, isSystem});
  }
}

std::string digestOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace abele::codelets
