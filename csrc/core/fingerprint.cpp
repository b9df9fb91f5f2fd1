// A hash of values and their places that adds up across chunks, wherever those are cut.
#include <numeric>

#include "backend.h"
#include "core/random.h"

namespace rbfcs {

uint64_t fingerprint(const Context& context, const Matrix& x, int64_t first) {
  const int64_t each = divide_up(2048, x.cols), blocks = divide_up(x.rows, each);
  const Scratch<uint64_t> scratch(context, blocks);
  uint64_t* hashes = scratch.get();
  for_rows(context, blocks, each * x.cols, [=] RBFCS_DEVICE(RowTeam team, int64_t block) {
    uint64_t hash = 0;
    x.visit([&](auto* data) {
      for (int64_t i = block * each; i < lesser((block + 1) * each, x.rows); ++i) {
        const uint64_t place = uint64_t(first + i) * uint64_t(x.cols);
        hash += team.sum(0, int(x.cols), [&](int j) {
          const double value = double(data[i * x.row_stride + j * x.col_stride]);
          return scramble(bit_cast<uint64_t>(value) + (place + j) * 0x9E3779B97F4A7C15u);
        });
      }
    });
    if (team.leads()) hashes[block] = hash;
  });
  const auto all = fetch(context, hashes, blocks);
  return std::accumulate(all.begin(), all.end(), uint64_t(0));
}

}  // namespace rbfcs
