#pragma once

namespace poplar {

/// Steps run one after another, so every kind of synchronisation holds already.
enum class SyncType { INTERNAL, EXTERNAL, GLOBAL };

}  // namespace poplar
