// Spreads heat over a plate with a codelet, and compares the result with a plain loop's.
//
//   heat CODELETS    where CODELETS is stencil.codelet, or a .gp file that popc made of it

#include <algorithm>
#include <cmath>
#include <iostream>
#include <poplar/IPUModel.hpp>

#include "heat.hpp"

namespace {

std::vector<double> plainSteps(std::vector<double> cells, int width, unsigned steps) {
  for (; steps > 0; --steps) {
    const auto at = [old = cells, width](int y, int x) {
      return std::min(y, x) >= 0 && std::max(y, x) < width ? old[y * width + x] : 0;
    };
    for (int y = 0; y < width; ++y) {
      for (int x = 0; x < width; ++x) {
        const double around = at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1);
        cells[y * width + x] += heat::rate * (around - 4 * at(y, x));
      }
    }
  }
  return cells;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) throw std::invalid_argument("give the path of stencil.codelet");
  const heat::Plate plate{5, 12};
  const unsigned pairs = 20;
  std::vector<float> cells(plate.width() * plate.width());
  for (std::size_t i = 0; i < cells.size(); i += 97) cells[i] = 1000;
  const auto expected = plainSteps({cells.begin(), cells.end()}, plate.width(), 2 * pairs);

  poplar::Engine engine =
      heat::engineFor(poplar::IPUModel().createDevice(), plate, pairs, words[1]);
  engine.writeTensor("plate", cells.data(), cells.data() + cells.size());
  engine.run();
  engine.readTensor("plate", cells.data(), cells.data() + cells.size());

  const auto isClose = [](double a, double b) { return std::abs(a - b) < 1e-4; };
  const bool agrees = std::equal(cells.begin(), cells.end(), expected.begin(), isClose);
  std::cout << "After " << 2 * pairs << " steps the hottest cell is at "
            << *std::max_element(cells.begin(), cells.end()) << ". A plain loop "
            << (agrees ? "agrees" : "disagrees") << ".\n";
  return agrees ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "heat: " << error.what() << '\n';
  return 1;
}
