#pragma once

#include <string>
#include <string_view>

namespace abele::train {

/// Text as HTML, for an element or a quoted attribute. All that comes from a user goes through it.
std::string escaped(std::string_view text);

// Figures as people read them, such as 0.0123, 96.2%, 1.5 MB and 3.2 ms.
std::string figure(double value);
std::string percentage(double fraction);
std::string inBytes(double bytes);
std::string inTime(double seconds);

/// A box with a heading. All three are HTML.
std::string card(std::string_view title, std::string_view note, std::string_view body);

/// The whole document, which loads nothing and may run nothing. `title` is text.
std::string page(std::string_view title, std::string_view body);

}  // namespace abele::train
