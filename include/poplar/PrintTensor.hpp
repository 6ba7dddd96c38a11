#pragma once

namespace poplar {

/// How PrintTensor lays out values.
struct PrintTensorFmt {
  enum class FloatFormat {
    /// Scientific if the magnitudes are very large, very small or far apart, and otherwise Fixed.
    Auto,
    Fixed,
    Scientific,
    /// The shortest of the two, without padding.
    None,
  };

  explicit PrintTensorFmt(unsigned summariseThreshold = 1000, unsigned edgeItems = 3,
                          unsigned maxLineWidth = 75, unsigned digits = 8,
                          FloatFormat floatFormat = FloatFormat::Auto, char separator = ' ',
                          char openBracket = '[', char closeBracket = ']')
      : summariseThreshold(summariseThreshold),
        edgeItems(edgeItems),
        maxLineWidth(maxLineWidth),
        digits(digits),
        floatFormat(floatFormat),
        separator(separator),
        openBracket(openBracket),
        closeBracket(closeBracket) {}

  /// A tensor with more elements shows only `edgeItems` at each end of each dimension. 0 is never.
  unsigned summariseThreshold;
  unsigned edgeItems;
  /// 0 is unlimited.
  unsigned maxLineWidth;
  /// Of a float, counting one before the point.
  unsigned digits;
  FloatFormat floatFormat;
  char separator;
  char openBracket;
  char closeBracket;
};

}  // namespace poplar
