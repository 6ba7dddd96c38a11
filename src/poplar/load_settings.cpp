#include "poplar/load_settings.hpp"

#include "poplar/number_option.hpp"

namespace abele {
namespace {

constexpr const char* trapsOption = "debug.floatPointOpException";
constexpr const char* overflowOption = "debug.nanOverflowMode";
constexpr const char* roundingOption = "prng.enableStochasticRounding";
constexpr const char* seedOption = "prng.seed";

}  // namespace

LoadSettings::LoadSettings(const poplar::OptionFlags& options)
    : traps_(booleanOption(options, trapsOption, false)),
      stochasticRounding_(booleanOption(options, roundingOption, false)),
      seed_(numberOption<std::uint64_t>(options, seedOption, "a whole number of 0 or more")) {
  if (options.find(overflowOption) != options.end())
    nanOnOverflow_ = booleanOption(options, overflowOption, false);
}

void LoadSettings::emit(const GraphState& graph, program::Builder& builder) const {
  using enum program::SetFloatBehaviour::HalfOverflow;
  program::SetFloatBehaviour set{.stochasticRounding = stochasticRounding_,
                                 .trapInvalid = traps_,
                                 .trapDivisionByZero = traps_,
                                 .trapOverflow = traps_};
  if (nanOnOverflow_) set.halfOverflow = *nanOnOverflow_ ? NotANumber : Saturate;
  std::vector<program::View> keys;
  if (seed_) {
    // As poprand::setSeed does, with a modifier of 0.
    constexpr DataType word = DataType::UINT64;
    keys.push_back(graph.randomKey ? *graph.randomKey : builder.temporary(word, {}, "load"));
    program::Expression mix;
    const auto key =
        mix.apply(program::Opcode::Random,
                  {mix.integer(static_cast<std::int64_t>(*seed_), word), mix.integer(0, word)});
    builder.map(mix, {key}, {}, keys, "load");
  }
  builder.compute(set, keys, {}, "load");
}

void LoadSettings::requireAsCompiled(const LoadSettings& compiled) const {
  const auto check = [](bool isSame, const char* option) {
    require<poplar::invalid_option>(isSame, "Engine: give option '{}' to compileGraph too", option);
  };
  check(traps_ == compiled.traps_, trapsOption);
  check(stochasticRounding_ == compiled.stochasticRounding_, roundingOption);
  check(nanOnOverflow_ == compiled.nanOnOverflow_, overflowOption);
  check(seed_ == compiled.seed_, seedOption);
}

}  // namespace abele
