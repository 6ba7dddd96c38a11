// Every function here throws an Error that names the path and the system's cause.

#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

namespace abele {

class LockedFile;

/// For a call that has just set errno if it failed. The message goes "cannot `verb` 'path': ...".
void requireSuccess(bool succeeded, std::string_view verb, const std::string& path);

/// A binary stream, for a file too large to hold twice.
std::ifstream openFile(const std::string& path);
std::string readFile(const std::string& path);

/// Whether it is a device or a pipe, which is written to and cannot be replaced.
bool isStream(const std::string& path);
/// The file that a write to `path` would change, past symbolic links. It need not exist yet.
std::filesystem::path writableTarget(const std::string& path);

/// Replaces a file in one step, with what `write` puts in the stream. Whatever fails, the power
/// too, the old file or the new one is whole. Its permissions are kept, and a symbolic link to it
/// is followed. It first removes what a killed process has left of the same work.
void writeFileAtomically(const std::string& path, const std::function<void(std::ostream&)>& write);

/// Throws now if writeFileAtomically would be refused later. It leaves the file as it is.
void requireWritable(const std::string& path);

/// While the result lives, every other claim on that file throws, by whatever path.
std::shared_ptr<LockedFile> claimFile(const std::string& path);

}  // namespace abele
