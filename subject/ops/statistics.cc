// Variances, norms and distances.

#include "subject/blocks/statistics.h"

#include "subject/blocks/movement.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// Drops the axes that a reduction has kept, unless they are wanted.
View Finished(const Call& call, const Formula& y, const std::vector<int64_t>& axes, bool keep,
              DType dtype) {
  Axes others = IdentityOrder(axes.empty() && !keep ? 0 : y.shape().size());
  for (size_t i = 0; !keep && !y.shape().empty() && i < axes.size(); ++i)
    std::erase(others, WrapAxis(axes[i], call.Self().rank()));
  return y.As(dtype).Permute(others);
}

// (self, unbiased), or (self, axes, unbiased or correction, keepdim).
Lowering Spread(bool takes_root, bool gives_mean, bool has_axes) {
  return [=](const Call& call) -> Traced {
    const std::vector<int64_t> axes = has_axes ? call.Ints(1) : std::vector<int64_t>();
    const DType dtype = call.FloatType();
    const Moments moments = MomentsOf(call.Compute(0), axes, call.Real(has_axes ? 2 : 1, 1));
    const View spread = Finished(call, takes_root ? moments.variance("sqrt") : moments.variance,
                                 axes, call.Flag(3), dtype);
    if (!gives_mean) return TracedTensor(spread);
    return Results({spread, Finished(call, moments.mean, axes, call.Flag(3), dtype)});
  };
}

// (self, axes, keepdim)
Traced LogOfSumOfExp(const Call& call) {
  const DType dtype = IsFloat(call.Self().dtype()) ? call.Self().dtype() : call.default_float();
  const Formula y = LogSumExp({call.graph(), call.ReadAs(0, dtype)}, call.Ints(1));
  return TracedTensor(Finished(call, y, call.Ints(1), call.Flag(2), dtype));
}

// (self, order, axes, keepdim, dtype)
Traced VectorNorm(const Call& call) {
  const DType dtype = call.DTypeOr(4, call.FloatType());
  return TracedTensor(
      Norm({call.graph(), call.ReadAs(0, dtype)}, call.Real(1, 2), call.Ints(2), call.Flag(3))
          .As(dtype));
}

// The same. Without an order, a matrix counts as a vector.
Traced AnyNorm(const Call& call) {
  const size_t axes = call.Has(2) ? call.Ints(2).size() : call.Self().rank();
  if (call.Has(1) && axes != 1) throw UnsupportedError("the engine lacks the norms of matrices");
  return VectorNorm(call);
}

// (x1, x2, p, ...): from each row of one to each row of the other.
Traced CrossDistances(const Call& call) {
  const View a = call.Read(0);
  const View b = call.Read(1);
  Require(a.rank() >= 2 && b.rank() >= 2 && a.shape().back() == b.shape().back(),
          "it needs matrices with rows of one length");
  const Formula gaps = Formula(call.graph(), a.Unsqueeze(a.rank() - 1)) - b.Unsqueeze(b.rank() - 2);
  return TracedTensor(Norm(gaps, call.Real(2, 2), {-1}, false).As(call.FloatType()));
}

// (self, p): from each row to each later one.
Traced PairDistances(const Call& call) {
  Graph& graph = call.graph();
  const View x = call.Read(0);
  Require(x.rank() == 2, "it needs a matrix");
  ElementCount({x.shape()[0], x.shape()[0]});
  std::vector<int64_t> earlier;
  std::vector<int64_t> later;
  for (int64_t i = 0; i < x.shape()[0]; ++i) {
    for (int64_t j = i + 1; j < x.shape()[0]; ++j) {
      earlier.push_back(i);
      later.push_back(j);
    }
  }
  const Formula first(graph, Take(graph, x, 0, earlier));
  return TracedTensor(
      Norm(first - Take(graph, x, 0, later), call.Real(1, 2), {1}, false).As(call.FloatType()));
}

}  // namespace

OpTable StatisticsOps() {
  OpTable ops = {
      {"_cdist_forward", CrossDistances}, {"_pdist_forward", PairDistances},
      {"cdist", CrossDistances},          {"linalg_vector_norm", VectorNorm},
      {"linalg_norm", AnyNorm},           {"logsumexp", LogOfSumOfExp},
  };
  for (const std::string name : {"std", "std_mean", "var", "var_mean"}) {
    for (const std::string overload : {"", ".correction", ".dim"})
      ops.emplace_back(name + overload,
                       Spread(name[0] == 's', name.ends_with("mean"), !overload.empty()));
  }
  return ops;
}

}  // namespace difftest::subject
