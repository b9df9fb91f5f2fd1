// How the shared passes in core/ run on a GPU.
#pragma once

#include "core/blas.h"
#include "cuda/launch.h"
#include "cuda/teams.h"

#define RBFCS_DEVICE __device__

namespace rbfcs {

constexpr int64_t kBlockBytes = 256 << 20, kBlockRows = 1 << 20;
constexpr int kCombineWidth = 1, kRowsATeam = 64, kClusterTeams = 1 << 14, kValuesALabel = 1;
constexpr int kThreads = 256;

// body(team, index) for `count` items of about `work` operations each.
template <class Body>
void for_rows(const Context& context, int64_t count, int64_t work, Body body) {
  const int lanes = RowTeam::lanes_for(work), teams = kThreads / lanes;
  launch<kThreads>(context, divide_up(count, teams), [=] __device__(int64_t block) {
    const int64_t index = block * teams + threadIdx.x / lanes;
    if (index < count) body(RowTeam(lanes), index);
  });
}

// The same for items that each go through rows of `width` values.
template <class Body>
void for_walks(const Context& context, int64_t count, int64_t, int64_t width, Body body) {
  for_rows(context, count, width, body);
}

// The same for items that each work on a square matrix of this width.
template <class Body>
void for_teams(const Context& context, int64_t count, int64_t width, Body body) {
  constexpr int kMost = 512;
  const int threads = int(lesser<int64_t>(round_up(width, 32), kMost));
  launch<kMost>(context, count, [=] __device__(int64_t index) { body(Team(), index); }, threads);
}

template <class Body>
void for_each(const Context& context, int64_t count, Body body) {
  launch<kThreads>(context, divide_up(count, kThreads), [=] __device__(int64_t block) {
    const int64_t index = block * kThreads + threadIdx.x;
    if (index < count) body(index);
  });
}

// By one member of a team.
RBFCS_HD float dot(const float* a, const float* b, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

__device__ inline void raise_flag(int* flag) { atomicOr(flag, 1); }

// Enough tasks to fill a large GPU several times over, if their records stay small.
inline Tasks gpu_tasks(const Chunk& chunk, int64_t least_rows, int64_t record_size) {
  return Tasks(chunk, least_rows,
               lesser<int64_t>(4096, greater<int64_t>(256, (1 << 21) / record_size)));
}

}  // namespace rbfcs
