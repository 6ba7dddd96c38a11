#include "data/files_read.hpp"

#include "data/contents.hpp"
#include "data/folder.hpp"

namespace abele::data {

void addFilesOf(const Dataset& data, UsedFiles& used) {
  const Dataset::Contents& contents = data.contents();
  for (const std::string& path : contents.files) used.addInput(path);
  if (const auto& folder = contents.folder)
    used.addInputs(contents.files.front(), {folder, &folder->paths});
}

}  // namespace abele::data
