#include "core/files.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abele/error.hpp"
#include "support/scratch_folder.hpp"

namespace abele {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

void writeNew(std::ostream& stream) { stream << "new"; }

auto failsWith(const std::string& path, const char* cause) {
  return ThrowsMessage<Error>(AllOf(HasSubstr(path), HasSubstr(cause)));
}

TEST(Files, ReadsWhatWasWritten) {
  const ScratchFolder folder;
  const std::string bytes = std::string(200'000, '\0') + "end";
  writeFileAtomically(folder / "a", [&](std::ostream& stream) { stream << bytes; });
  EXPECT_EQ(readFile(folder / "a"), bytes);
  EXPECT_THAT(folder.names(), ElementsAre("a"));
}

TEST(Files, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const ScratchFolder folder;
  const std::string path = folder.write("a", "old");
  const auto interrupted = [](std::ostream& stream) {
    stream << "half" << std::flush;
    throw Error("interrupted");
  };
  EXPECT_THROW(writeFileAtomically(path, interrupted), Error);
  EXPECT_THROW(writeFileAtomically(path, [](std::ostream& s) { s.setstate(std::ios::badbit); }),
               Error);
  requireWritable(path);
  requireWritable(folder / "b");
  EXPECT_EQ(readFile(path), "old");
  EXPECT_THAT(folder.names(), ElementsAre("a"));
}

TEST(Files, KeepsPermissionsAndFollowsLinks) {
  const ScratchFolder folder;
  const fs::perms ownerOnly = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.write("a", "old"), ownerOnly);
  fs::create_symlink("a", folder / "link");
  fs::create_symlink("b", folder / "dangling");
  writeFileAtomically(folder / "link", writeNew);
  writeFileAtomically(folder / "dangling", writeNew);
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(readFile(folder / "a"), "new");
  EXPECT_EQ(readFile(folder / "b"), "new");
  EXPECT_EQ(fs::status(folder / "a").permissions(), ownerOnly);
}

TEST(Files, WritesIntoAPipeWithoutReplacingIt) {
  const ScratchFolder folder;
  const std::string pipe = folder / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  const int reader = ::open(pipe.c_str(), O_RDONLY | O_NONBLOCK);
  ASSERT_GE(reader, 0);
  writeFileAtomically(pipe, writeNew);
  std::string received(3, ' ');
  EXPECT_EQ(::read(reader, received.data(), received.size()), 3);
  ::close(reader);
  EXPECT_EQ(received, "new");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const ScratchFolder folder;
  const std::string missing = folder / "missing/a";
  const std::string loop = folder / "loop";
  fs::create_symlink("loop", loop);
  EXPECT_THAT([&] { readFile(missing); }, failsWith(missing, "No such file"));
  EXPECT_THAT([&] { readFile(folder.path()); }, failsWith(folder.path(), "Is a directory"));
  EXPECT_THAT([&] { requireWritable(missing); }, failsWith(missing, "No such file"));
  EXPECT_THAT([&] { requireWritable(folder.path()); }, failsWith(folder.path(), "Is a directory"));
  EXPECT_THAT([&] { writeFileAtomically(loop, writeNew); }, failsWith(loop, "symbolic link"));
}

}  // namespace
}  // namespace abele
