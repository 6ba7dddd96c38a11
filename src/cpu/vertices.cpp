// A vertex works on its tensors where they lie. Only these go through the workspace:
//  - elements that are scattered or misaligned, which a thread stages for one vertex at a time;
//  - elements that one vertex reads and another writes, which are saved before any vertex runs.

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <span>
#include <utility>

#include "cpu/kernel.hpp"
#include "cpu/subnormals.hpp"
#include "cpu/threads.hpp"
#include "program/vertex_set.hpp"

namespace abele::cpu {
namespace {

using program::Piece;
using program::VertexSet;
using Access = VertexSet::Access;
using Link = VertexSet::Link;

enum class Direction { Gather, Scatter };

template <std::size_t Bytes>
void copyStrided(std::byte* to, std::int64_t toStride, const std::byte* from,
                 std::int64_t fromStride, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * toStride, from + i * fromStride, Bytes);
  }
}

/// Copies a loop nest of elements. Each side moves by one member of a loop.
void copyNest(std::span<const Piece::Loop> loops, std::int64_t bytes, std::byte* to,
              std::int64_t Piece::Loop::* toMove, const std::byte* from,
              std::int64_t Piece::Loop::* fromMove) {
  const Piece::Loop loop = loops.empty() ? Piece::Loop{1, 1, 1} : loops[0];
  const std::int64_t toStride = loop.*toMove * bytes;
  const std::int64_t fromStride = loop.*fromMove * bytes;
  if (loops.size() > 1) {
    for (std::int64_t i = 0; i < loop.count; ++i) {
      copyNest(loops.subspan(1), bytes, to + i * toStride, toMove, from + i * fromStride, fromMove);
    }
  } else if (toStride == bytes && fromStride == bytes) {
    std::memcpy(to, from, loop.count * bytes);
  } else {
    switch (bytes) {
      case 1: return copyStrided<1>(to, toStride, from, fromStride, loop.count);
      case 2: return copyStrided<2>(to, toStride, from, fromStride, loop.count);
      case 4: return copyStrided<4>(to, toStride, from, fromStride, loop.count);
      default: return copyStrided<8>(to, toStride, from, fromStride, loop.count);
    }
  }
}

class VerticesKernel final : public Kernel {
 public:
  VerticesKernel(std::shared_ptr<const VertexSet> set, const Binding& binding)
      : set_(std::move(set)),
        threads_(static_cast<int>(
            std::clamp<std::int64_t>(std::ssize(set_->vertices), 1, binding.threads))),
        routes_(set_->links.size()) {
    for (const Operand& operand : binding.inputs) operands_.push_back(operand.data);
    planSaving();
    planStaging();
  }

  WorkspaceSize workspaceSize() const override { return {savedBytes_ + threads_ * stagingBytes_}; }

  void run(const Workspace& workspace) override {
    const SubnormalMode asTheUserExpects(/*flush=*/false);
    std::byte* const saved = workspace.shared();
    save(saved);

    // Only running the user's code tells how long it takes. No result depends on the threads.
    const int threads = nanoseconds_ < 0 ? threads_ : threadsFor(3 * nanoseconds_, threads_);
    const auto start = std::chrono::steady_clock::now();
    balancedFor(std::ssize(set_->vertices), threads,
                [&](std::int64_t begin, std::int64_t end, int thread) {
                  std::byte* const staging = saved + savedBytes_ + thread * stagingBytes_;
                  for (std::int64_t vertex = begin; vertex < end; ++vertex)
                    compute(vertex, saved, staging);
                });
    const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start;
    nanoseconds_ = std::max(taken.count() * threads, nanoseconds_ - nanoseconds_ / 8);
  }

 private:
  /// Where a link's pointer leads. It is apart from the Link so that a run reads little.
  struct Route {
    enum class Base : std::uint8_t { Memory, Saved, Staging };

    std::byte* slot = nullptr;
    /// An address for Memory, and an offset for the others.
    std::intptr_t at = 0;
    Base base = Base::Memory;
  };

  /// A link's elements, or else a run of bytes, and their place in the workspace.
  struct Save {
    const Link* link = nullptr;
    const std::byte* from = nullptr;
    std::int64_t bytes = 0;
    std::int64_t at = 0;
  };

  static std::int64_t bytesOf(const Link& link) { return link.count * link.elementBytes; }

  std::byte* startOf(const Link& link) const {
    return operands_[link.variable] + link.offset * link.elementBytes;
  }

  bool isUsableInPlace(const Link& link) const {
    return link.pieces.empty() && std::bit_cast<std::intptr_t>(startOf(link)) % link.alignment == 0;
  }

  void planSaving() {
    std::vector<const Link*> runs;
    for (const Link& link : set_->links) {
      if (link.access != Access::ReadSaved) continue;
      if (isUsableInPlace(link)) {
        runs.push_back(&link);
        continue;
      }
      saves_.push_back({.link = &link, .at = savedBytes_});
      routeOf(link) = {.at = savedBytes_, .base = Route::Base::Saved};
      savedBytes_ += roundUp(bytesOf(link), cacheLine);
    }

    // Runs that overlap share one copy, which is aligned as the original is.
    std::ranges::sort(runs, {}, [&](const Link* link) { return startOf(*link); });
    for (auto run = runs.begin(); run != runs.end();) {
      const std::byte* const from = startOf(**run);
      const std::int64_t at = savedBytes_ + std::bit_cast<std::intptr_t>(from) % cacheLine;
      std::int64_t bytes = 0;
      for (; run != runs.end() && startOf(**run) - from <= bytes; ++run) {
        const std::int64_t within = startOf(**run) - from;
        routeOf(**run) = {.at = at + within, .base = Route::Base::Saved};
        bytes = std::max(bytes, within + bytesOf(**run));
      }
      constexpr std::int64_t mostPerSave = 1 << 16;  // So that threads can share a long run.
      for (std::int64_t done = 0; done < bytes; done += mostPerSave) {
        saves_.push_back({nullptr, from + done, std::min(mostPerSave, bytes - done), at + done});
      }
      savedBytes_ = roundUp(at + bytes, cacheLine);
    }
  }

  void planStaging() {
    for (std::int64_t vertex = 0; vertex < std::ssize(set_->vertices); ++vertex) {
      std::int64_t staged = 0;
      for (std::int64_t i = linksBegin(vertex); i < set_->vertices[vertex].linksEnd; ++i) {
        const Link& link = set_->links[i];
        Route& route = routes_[i];
        route.slot = operands_[0] + link.slot;
        if (link.access == Access::ReadSaved) continue;
        if (isUsableInPlace(link)) {
          route.at = std::bit_cast<std::intptr_t>(startOf(link));
        } else {
          route.base = Route::Base::Staging;
          route.at = std::exchange(staged, staged + roundUp(bytesOf(link), cacheLine));
        }
      }
      stagingBytes_ = std::max(stagingBytes_, staged);
    }
  }

  Route& routeOf(const Link& link) { return routes_[&link - set_->links.data()]; }

  std::int64_t linksBegin(std::int64_t vertex) const {
    return vertex == 0 ? 0 : set_->vertices[vertex - 1].linksEnd;
  }

  /// Copies between a link's elements and a dense row of them.
  void move(const Link& link, std::byte* row, Direction direction) const {
    const std::int64_t bytes = link.elementBytes;
    const auto copy = [&](std::span<const Piece::Loop> loops, std::byte* home, std::byte* place) {
      if (direction == Direction::Gather) {
        copyNest(loops, bytes, place, &Piece::Loop::step, home, &Piece::Loop::stride);
      } else {
        copyNest(loops, bytes, home, &Piece::Loop::stride, place, &Piece::Loop::step);
      }
    };
    const Piece::Loop whole{link.count, 1, 1};
    if (link.pieces.empty()) copy({&whole, 1}, startOf(link), row);
    for (const Piece& piece : link.pieces) {
      copy(piece.loops, operands_[piece.variable] + piece.offset * bytes,
           row + piece.position * bytes);
    }
  }

  void save(std::byte* workspace) const {
    const auto share = [&](std::int64_t begin, std::int64_t end, int) {
      for (const Save& save : std::span(saves_).subspan(begin, end - begin)) {
        if (save.link != nullptr) {
          move(*save.link, workspace + save.at, Direction::Gather);
        } else {
          std::memcpy(workspace + save.at, save.from, save.bytes);
        }
      }
    };
    parallelFor(std::ssize(saves_), threadsFor(savedBytes_ / 2, threads_), share);
  }

  /// The pointers are set each time, since other steps may run the same objects.
  void compute(std::int64_t index, std::byte* saved, std::byte* staging) const {
    const VertexSet::Vertex& vertex = set_->vertices[index];
    const std::int64_t begin = linksBegin(index);
    for (std::int64_t i = begin; i < vertex.linksEnd; ++i) {
      const Route& route = routes_[i];
      const std::byte* base = route.base == Route::Base::Saved ? saved : nullptr;
      if (route.base == Route::Base::Staging) {
        base = staging;
        move(set_->links[i], staging + route.at, Direction::Gather);
      }
      const std::intptr_t target = std::bit_cast<std::intptr_t>(base) + route.at;
      std::memcpy(route.slot, &target, sizeof target);
    }
    if (const char* why = vertex.compute(operands_[0] + vertex.object)) set_->fail(index, why);
    for (std::int64_t i = begin; i < vertex.linksEnd; ++i) {
      if (routes_[i].base == Route::Base::Staging && set_->links[i].access == Access::Write) {
        move(set_->links[i], staging + routes_[i].at, Direction::Scatter);
      }
    }
  }

  std::shared_ptr<const VertexSet> set_;
  int threads_;
  std::vector<std::byte*> operands_;
  /// By link.
  std::vector<Route> routes_;
  std::vector<Save> saves_;
  std::int64_t savedBytes_ = 0;
  /// For each thread.
  std::int64_t stagingBytes_ = 0;
  /// The work of the longest recent run, or negative before the first.
  std::int64_t nanoseconds_ = -1;
};

}  // namespace

std::unique_ptr<Kernel> makeKernel(const program::Vertices& vertices, const Binding& binding) {
  return std::make_unique<VerticesKernel>(vertices.set, binding);
}

}  // namespace abele::cpu
