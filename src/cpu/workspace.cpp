#include "cpu/workspace.hpp"

#include <utility>

#include "core/pages.hpp"

namespace abele::cpu {
namespace {

/// A workspace of some size is used so much that it is worth whole huge pages.
Array allocate(std::int64_t bytes) {
  return {DataType::UINT8, {bytes < hugePageBytes / 8 ? bytes : roundUp(bytes, hugePageBytes)}};
}

}  // namespace

OwnedWorkspace::OwnedWorkspace(const WorkspaceSize& size)
    : OwnedWorkspace(allocate(size.bytes()), size) {}

OwnedWorkspace::OwnedWorkspace(Array memory, const WorkspaceSize& size)
    : Workspace(memory.bytes(), size), memory_(std::move(memory)) {}

}  // namespace abele::cpu
