// The matrix products that each back end provides, on row-major blocks.
#pragma once

#include "core/passes.h"

namespace rbfcs {

template <class T>
struct Block {
  T* data;
  int rows, cols, stride;
  bool flipped = false;  // if so, rows and cols describe the transpose of what is stored

  RBFCS_HD T* row(int64_t index) const { return data + index * stride; }
  Block transposed() const { return {data, cols, rows, stride, !flipped}; }

  Block part(int first_row, int row_count, int first_col, int col_count) const {
    T* start = flipped ? row(first_col) + first_row : row(first_row) + first_col;
    return {start, row_count, col_count, stride, flipped};
  }
};

// c = alpha a b + beta c
template <class T>
void multiply(const Context& context, T alpha, Block<T> a, Block<T> b, T beta, Block<T> c);

// rows = rows factor^T, for a lower triangular factor
template <class T>
void whiten(const Context& context, Block<T> factor, Block<T> rows);

// The upper triangle of gram += sign rows^T rows
template <class T>
void add_gram(const Context& context, int sign, Block<T> rows, Block<double> gram);

#define RBFCS_INSTANTIATE_BLAS(T)                                             \
  template void multiply(const Context&, T, Block<T>, Block<T>, T, Block<T>); \
  template void whiten(const Context&, Block<T>, Block<T>);                   \
  template void add_gram(const Context&, int, Block<T>, Block<double>);

}  // namespace rbfcs
