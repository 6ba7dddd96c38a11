#include "cpu/map/code.hpp"

namespace abele::cpu::maps {
namespace {

Source* sourcesIn(std::byte* frame) { return reinterpret_cast<Source*>(frame); }

}  // namespace

void Code::execute(const Stage& stage, const Source* sources, std::int64_t count) const {
  for (const Instruction& instruction : stage.instructions) {
    if (!instruction.chain.empty()) {
      runChain(instruction.chain.data(), sources, count);
      continue;
    }
    const auto [a, b, c] = instruction.in;
    const Source in[] = {sources[a], sources[b], sources[c]};
    instruction.routine.run(sources[instruction.out].data, in, count);
  }
}

void Code::runOnce(const Stage& stage, const Source* sources, Shifts shifts,
                   std::int64_t count) const {
  for (const Access& load : stage.loads) load.walk.load(0, count, shifts, sources[load.value].data);
  execute(stage, sources, count);
}

void Code::prepare(std::byte* frame, Shifts shifts) const {
  Source* sources = sourcesIn(frame);
  // No instruction has a constant as its output.
  auto* pool = const_cast<std::byte*>(constants.data());
  for (std::size_t id = 0; id < values.size(); ++id) {
    sources[id] = {(values[id].constant ? pool : frame) + values[id].home, values[id].mask};
  }
  runOnce(uniform, sources, shifts, 1);
  runOnce(periodic, sources, shifts, periodicPoints);
}

void Code::run(std::byte* frame, Shifts shifts, std::int64_t first, std::int64_t count) const {
  Source* sources = sourcesIn(frame);
  // Routines overrun a ragged block, which only registers have room for.
  const bool whole = count % granule == 0;
  const auto homeOf = [&](const Access& access) { return frame + values[access.value].home; };
  const auto placeInOperand = [&](const Access& access) {
    std::byte* found = whole && access.inPlace ? access.walk.find(first, count, shifts) : nullptr;
    sources[access.value].data = found != nullptr ? found : homeOf(access);
    return found != nullptr;
  };

  for (const Access& load : varying.loads) {
    if (!placeInOperand(load)) load.walk.load(first, count, shifts, homeOf(load));
  }
  for (const Access& store : stores) {
    if (store.inPlace) placeInOperand(store);
  }
  execute(varying, sources, count);
  for (const Access& store : stores) {
    std::byte* block = sources[store.value].data;
    if (!store.inPlace || block == homeOf(store)) store.walk.store(first, count, shifts, block);
  }
}

const std::byte* Code::valuesOf(std::byte* frame, std::size_t result) const {
  return sourcesIn(frame)[results[result]].data;
}

std::int64_t Code::cycles(std::int64_t points) const {
  constexpr std::int64_t cyclesPerAccess = 4;
  std::int64_t each =
      cyclesPerAccess * std::ssize(varying.loads) + cyclesPerAccess * std::ssize(results);
  for (const Instruction& instruction : varying.instructions) each += instruction.routine.cycles;
  return points / granule * each;
}

}  // namespace abele::cpu::maps
