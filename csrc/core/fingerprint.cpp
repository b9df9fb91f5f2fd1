// Hashes of values and their places, which add up across chunks wherever those are cut.
#include <numeric>

#include "backend.h"
#include "core/random.h"

namespace rbfcs {

RBFCS_DEVICE inline uint64_t hash_row(RowTeam team, const Matrix& x, int64_t row, uint64_t place) {
  uint64_t hash = 0;
  x.visit([&](auto* data) {
    hash = team.sum(0, int(x.cols), [&](int j) {
      const auto value = data[row * x.row_stride + j * x.col_stride];
      uint64_t bits = 0;
      if constexpr (kIsLong<std::decay_t<decltype(value)>>) {
        bits = uint64_t(value);
      } else {
        bits = bit_cast<uint64_t>(double(value) + 0.0);  // -0 becomes 0
      }
      return scramble(bits + (place + j) * 0x9E3779B97F4A7C15u);
    });
  });
  return hash;
}

void hash_rows(const Context& context, const Matrix& x, uint64_t* out) {
  for_rows(context, x.rows, x.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t row) {
    const uint64_t hash = hash_row(team, x, row, 0);
    if (team.leads()) out[row] = hash;
  });
}

uint64_t fingerprint(const Context& context, const Matrix& x, int64_t first) {
  const int64_t each = divide_up(2048, x.cols), blocks = divide_up(x.rows, each);
  const Scratch<uint64_t> scratch(context, blocks);
  uint64_t* hashes = scratch.get();
  for_rows(context, blocks, each * x.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t block) {
    uint64_t hash = 0;
    for (int64_t i = block * each; i < lesser((block + 1) * each, x.rows); ++i) {
      hash += hash_row(team, x, i, uint64_t(first + i) * uint64_t(x.cols));
    }
    if (team.leads()) hashes[block] = hash;
  });
  const auto all = fetch(context, hashes, blocks);
  return std::accumulate(all.begin(), all.end(), uint64_t(0));
}

}  // namespace rbfcs
