#pragma once

#include <cstdint>
#include <map>

#include "graph/ir/value.hpp"
#include "graph/lowering/derived_constants.hpp"

namespace abele {

/// The one owner of what outlasts a run: weights, the optimizer's state and the random state.
/// Compiled steps work on its memory in place, so all of them see the same values.
///
/// A value that is given to it is only borrowed, and is never written to. The first step that has
/// it as a Variable makes it a copy, laid out for the kernels, and the given array is let go.
class Parameters {
 public:
  struct Entry {
    TensorInfo info;
    /// Its axes, outermost first.
    Axes memoryOrder;
    /// The elements, with the axes in that order.
    Array storage;
    bool isOwned = false;
  };

  bool contains(const TensorId& id) const { return entries_.contains(id); }
  const Entry& at(const TensorId& id) const { return entries_.at(id); }
  bool owns(const TensorId& id) const { return contains(id) && at(id).isOwned; }
  /// In the model's layout. It may share the elements, which the next run then changes.
  Array read(const TensorId& id) const;
  /// The same, but it never shares them.
  Array copyOf(const TensorId& id) const;
  /// Overwrites an entry that it owns, and otherwise borrows the value.
  void write(const TensorId& id, const Array& value);
  void erase(const TensorId& id) { entries_.erase(id); }

  /// Memory for a Variable that it does not own yet. It takes no pages until it is written.
  static Entry allocate(Value variable);
  /// From now on that is the Variable's memory. Its elements stay as they are.
  void adopt(const TensorId& id, Entry entry);
  /// The elements of a constant with its axes in this order. A copy is kept for other steps.
  Array reordered(const Array& constant, const Axes& order);
  /// Lets go of those copies that no step uses.
  void dropUnusedCopies() { copies_.dropUnused(); }

  /// Of the entries that it owns, and of the reordered copies.
  std::int64_t ownedBytes() const;

  /// What the random state starts from.
  std::uint64_t seed = 0;
  /// For sessions: whether weightsFromHost has been called since the host's weights were reset.
  bool isCurrent = false;

 private:
  std::map<TensorId, Entry> entries_;
  DerivedConstants copies_;
};

}  // namespace abele
