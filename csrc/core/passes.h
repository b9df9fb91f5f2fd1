// Every native operation. Each extension module links one back end's definitions of these.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/chunk.h"
#include "core/model.h"

namespace rbfcs {

struct Context {
  int threads = 1;
  int device = 0;
  void* stream = nullptr;
  std::function<std::shared_ptr<void>(size_t)> allocate;  // device memory, ordered on the stream
  std::function<void()> poll;                             // throws if the user has interrupted
};

// The back end itself.
bool is_gpu();
void enter(const Context& context);  // before any operation
int fused_width();                   // lifted rows wider than this need BLAS
void load_blas(const std::function<void*(const std::string&)>& find);

// Rows as they are. `lift` returns whether every result is finite.
bool lift(const Context& context, const Matrix& x, Floats out);
uint64_t fingerprint(const Context& context, const Matrix& x, int64_t first);
void hash_rows(const Context& context, const Matrix& x, uint64_t* out);  // equal for equal rows

// A frame for each group, from kSurveyRows of its rows. `totals` is null without weights.
constexpr int kSurveyRows = 31;
void survey_pass(const Context& context, const Chunk& chunk, double* sample);
void survey_step(const Context& context, const Chunk& chunk, const double* sample, Model model,
                 Basis basis);
void weigh_groups(const Context& context, const Selection& rows, Model model, const double* totals,
                  double tol);
void noise_pass(const Context& context, const Chunk& chunk, Model model);

// The Lewis iteration. Without `state` and `scores`, these find the span instead.
struct LewisPass {
  Chunk chunk;
  Model model;
  bool precise;   // float64 arithmetic and state, rather than float32
  void* state;    // by position
  Floats scores;  // by global row

  RBFCS_HD bool spanning() const { return state == nullptr; }
};
void lewis_pass(const Context& context, const LewisPass& pass);
void fused_pass(const Context& context, const LewisPass& pass);
void blas_pass(const Context& context, const LewisPass& pass);
int lewis_step(const Context& context, Model model, int64_t groups, bool spanning, bool precise);

// Before and after a blas_pass that tries, on all the rows, the functions that a sample dropped.
void doubt_drops(const Context& context, Model model, int64_t groups);
bool drops_stand(const Context& context, Model model, int64_t groups);

// Lifted rows times `count` functions for each group (float64, groups x count x width).
struct Projection {
  Chunk chunk;
  Model model;
  const double* functions;
  int count;
  bool precise;
};
void project(const Context& context, const Projection& projection, Floats out);  // by chunk row
void l1_scores(const Context& context, const Projection& projection, Floats scores);
void apply_gram(const Context& context, const Projection& projection, double* sums);

// Adds to a record for each cluster: these totals, and then sum(pull p). Here p is (row - origin) *
// scale, and a row's pull is w, or for a median w / |p|. Rows at the origin are held: no pull.
enum ClusterTotal {
  kFarthest,
  kMembers,
  kWeight,
  kDistances,
  kSquares,
  kPull,
  kHeld,
  kClusterTotals
};
struct ClusterSums {
  Chunk chunk;              // of one group
  const int64_t* labels;    // by position, as are the next two
  const int64_t* previous;  // if given, only moves the rows whose labels differ from these
  double* squares;          // if given, receives each |p|^2
  int64_t clusters;
  const double* origins;
  double scale;
  bool median;
  double* records;
};
void cluster_sums(const Context& context, const ClusterSums& pass);

// (row - origin) * scale by position, at the start of rows of `width` values.
void place_rows(const Context& context, const Chunk& chunk, const double* origin, double scale,
                Floats out, int width);

// Swaps each row's label with its rival if that centre is the nearer. Both go by position.
void challenge(const Context& context, const Chunk& chunk, const double* centres, double scale,
               int64_t* labels, int64_t* rivals);

// Every query with every row of a chunk of one group. Both are placed at (x - centre) * scale, and
// each pass returns whether all the results of that were finite.
struct Pairs {
  Chunk rows;
  Matrix queries;
  const double* centre;
  double scale;
  const double* offsets;  // by global row, added to its squared distances; may be null
  double weight_scale;    // the rows' weights may have several columns
  bool moments;           // if so, the columns are w, and then w times each placed coordinate
  bool precise;           // float64 arithmetic

  int64_t query_count = queries.rows;
  const int64_t* query_order = nullptr;  // global rows, of which `queries` starts at this one:
  int64_t first_query = 0;

  RBFCS_HD int64_t query_row(int64_t i) const {
    return query_order ? query_order[i] - first_query : i;
  }

  int values() const {
    return int(moments ? 1 + queries.cols : rows.weights.data ? rows.weights.cols : 1);
  }
};

// 2^(-rate s) or 2^(-rate sqrt(s)) of the squared distance s, over its value at the query's shift.
struct Kernel {
  bool laplacian;
  double rate;
  const double* shifts;  // null for 0; only for float64 arithmetic
};
template <class T>
constexpr T kLeastExponent = sizeof(T) == 4 ? -80 : -900;  // below which kernels level off

bool kernel_sums(const Context& context, const Pairs& pairs, const Kernel& kernel, double* sums);

// Weighted values, by position and then query. Rows of `out` are padded to a multiple of this.
constexpr int kMatrixPadding = 64;
bool kernel_matrix(const Context& context, const Pairs& pairs, const Kernel& kernel, Floats out);

// Each query's least square, in the type of the arithmetic, and that row's position.
struct Nearest {
  void* squares;
  int64_t* positions;
  bool fresh = false;        // otherwise they hold the results for earlier rows
  bool by_products = false;  // twice as fast on wide rows, with an error relative to their spread
  void* seconds = nullptr;   // with these two, the second nearest too, but squares lose 9 bits
  int64_t* rivals = nullptr;
};
bool nearest(const Context& context, const Pairs& pairs, const Nearest& out);
// The same, where the queries are a chunk's selected rows, and results go by position.
bool assign(const Context& context, const Chunk& chunk, const Pairs& centres, const Nearest& out);

// Sampling. See alias.h.
struct AliasPlan {
  int64_t count = 0;  // 0 if the scores are not valid
  double scale[2] = {};
  int64_t capacity = 0, largest = 0, leftover = 0;
};
AliasPlan plan_alias(const Context& context, Floats scores, int64_t count);
void build_alias(const Context& context, Floats scores, const AliasPlan& plan, uint64_t* table);
void alias_probabilities(const Context& context, Floats scores, const AliasPlan& plan,
                         const int64_t* indices, int64_t count, double* out);
void draw(const Context& context, const uint64_t* table, int64_t size, int64_t capacity,
          uint64_t key, int64_t* out, int64_t count);

}  // namespace rbfcs
