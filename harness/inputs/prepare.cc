#include "harness/inputs/prepare.h"

#include <algorithm>
#include <set>

#include "harness/base/text.h"
#include "harness/inputs/given_inputs.h"
#include "harness/inputs/make_up.h"
#include "harness/inputs/retype.h"
#include "harness/inputs/weights.h"
#include "ir/files/nibbles.h"
#include "ir/format.h"
#include "ir/mil/recover.h"

namespace difftest::harness {
namespace {

bool IsOpen(const Type& type) {
  return type.is_tensor() && (!type.shape || std::ranges::count(*type.shape, kDynamic) > 0);
}

// 1 for a batch, 224 for an image's side and 16 otherwise.
Shape WithDefaultSizes(Shape shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kDynamic) continue;
    shape[axis] = shape.size() == 4 && axis >= 2 ? 224 : 16;
    if (axis == 0 && shape.size() > 1) shape[axis] = 1;
  }
  return shape;
}

class Preparation {
 public:
  Preparation(const Program& program, const std::vector<const Function*>& functions,
              const DataOptions& options, bool at_largest_sizes)
      : program_(program),
        functions_(functions),
        options_(options),
        at_largest_sizes_(at_largest_sizes),
        roles_(program),
        inputs_(program, functions, options) {}

  // With no weights yet.
  const Data& MakeJobs() {
    ResolveShapes();
    const int count = options_.frames.value_or(static_cast<int>(functions_.size()));
    const int repeated = std::max(static_cast<int>(functions_.size()) - 1, 1);
    for (int i = 0; i < count; ++i) {
      const Function* function =
          i == 0 ? functions_[0] : functions_[functions_.size() - repeated + (i - 1) % repeated];
      reference::Job& job = data_.jobs.emplace_back(&program_, function);
      if (options_.frames) job.frame = i;
      for (const ValueId id : function->body.arguments)
        inputs_.Take(function->values[id], job.frame);
    }
    for (const Weight& weight : program_.weights) inputs_.Take(weight);
    // First, since a wrong name explains whatever else would be said of that argument.
    inputs_.ReportUnused(data_.warnings);
    for (reference::Job& job : data_.jobs) {
      NoteGivenSymbols(*job.function, job.frame);
      for (const ValueId argument : job.function->body.arguments)
        job.inputs.push_back(Input(*job.function, argument, job.frame));
      CheckMemory(job);
      for (size_t i = 0; Tensor& x : job.inputs) {
        const ValueId argument = job.function->body.arguments[i++];
        if (!x.defined()) x = MakeUpInput(*job.function, argument, x.dtype(), x.shape(), job.frame);
      }
    }
    data_.samples = inputs_.samples();
    data_.given_by_frame = inputs_.given_by_frame();
    return data_;
  }

  Data Run() {
    MakeJobs();
    const std::vector<Tensor> weights = Weights();
    for (size_t i = 0; reference::Job& job : data_.jobs) {
      job.weights = weights;
      const bool may_not_run = has_larger_sizes_ || !made_up_shapes_.empty();
      if (i++ < functions_.size() && (!adjustable_.empty() || may_not_run)) CalibrateOn(job);
    }
    return std::move(data_);
  }

  std::vector<Tensor> Weights() {
    const Binding binding = BindWeights(program_, options_.weights, options_.weight_names,
                                        data_.assumed, data_.warnings);
    std::vector<Tensor> tensors = binding.tensors;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Weight& weight = program_.weights[i];
      if (const Tensor given = inputs_.Take(weight); given.defined()) {
        tensors[i] = Fitted(given, weight.name(), weight.dtype);
        if (Describe(tensors[i]) == Describe(weight.data)) continue;
        throw InputError(inputs_.path(),
                         Format("'{}' is {}, but the default that it replaces is {}", weight.name(),
                                Describe(given), Describe(weight.data)));
      }
      if (!tensors[i].defined()) tensors[i] = weight.data;
    }
    std::vector<std::string> conventions;
    for (const auto& [convention, names] : mil::RecoverConstants(program_, functions_, tensors))
      conventions.push_back(Format("without the blob, {}: {}", convention, Abridge(names, 2)));
    data_.assumed.insert(data_.assumed.begin(), conventions.begin(), conventions.end());
    if (!options_.weights.empty()) CheckCheckpoint(binding, tensors);

    std::vector<std::string> missing;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!tensors[i].defined()) missing.push_back(program_.weights[i].name());
    }
    if (missing.empty() && options_.must_make_up_weights) {
      throw InputError(program_.path,
                       "the dump was computed from made-up weights, and now all are present; make "
                       "it again with them");
    }
    if (missing.empty()) return tensors;
    if (!options_.may_make_up_weights) Refuse("--weights", missing);

    int64_t elements = 0;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i].defined()) continue;
      const Weight& weight = program_.weights[i];
      Use use = roles_.OfWeight(i);
      if (weight.bits > 0) use.codes = RangeOf(weight.dtype, weight.bits);
      tensors[i] = MakeUp(options_.seed, weight.name(), weight.dtype, weight.shape, use);
      if (weight.bits == 4 && IsFloat(weight.dtype))
        tensors[i] = FromNibbles(ToNibbles(tensors[i]), weight.dtype, weight.shape);
      if ((use.role == Role::kFilter || use.role == Role::kStep) && IsFloat(weight.dtype) &&
          !IsFloat8(weight.dtype))
        adjustable_.insert(i);
      elements += tensors[i].size();
    }
    data_.made_up_weights = true;
    data_.assumed.insert(data_.assumed.begin(),
                         Format("{} ({} values) made up from seed {}",
                                Count(missing.size(), "weight"), elements, options_.seed));
    return tensors;
  }

  // Whether an input has the model's default sizes, where the model allows larger ones.
  bool has_larger_sizes() const { return has_larger_sizes_; }

 private:
  // Every frame assumes the same.
  void Assume(const std::string& sentence) {
    if (std::ranges::count(data_.assumed, sentence) == 0) data_.assumed.push_back(sentence);
  }

  // A size that the user has given fixes the others that share its symbol.
  void NoteGivenSymbols(const Function& function, std::optional<int> frame) {
    symbols_.clear();
    for (const SymbolicSize& size : function.symbolic_sizes) {
      const Value& argument = function.values[size.argument];
      Shape shape = inputs_.Take(argument, frame).shape();
      for (const std::string& name : {argument.name, argument.key})
        shape = shapes_.contains(name) ? shapes_.at(name) : shape;
      if (size.axis >= shape.size()) continue;
      const int64_t nearest = (shape[size.axis] - size.offset) / size.factor;
      const int64_t value = symbols_.emplace(size.symbol, nearest).first->second;
      // torch.export declares a least size of 2, and means 0 and 1 to work too.
      const bool is_in_range = (value >= size.least || size.least <= 2) && value <= size.most;
      if (is_in_range && shape[size.axis] == size.factor * value + size.offset) continue;
      data_.warnings.push_back(
          Format("the model was not exported for a size of {} on axis {} of {}", shape[size.axis],
                 size.axis, argument.name));
    }
  }

  // The sizes nearest to those of `shape` that the model's symbols allow.
  Shape WithSymbols(const Function& function, ValueId id, Shape shape) {
    for (const SymbolicSize& size : function.symbolic_sizes) {
      if (size.argument != id || size.axis >= shape.size()) continue;
      const int64_t nearest = (shape[size.axis] - size.offset + size.factor - 1) / size.factor;
      const int64_t value =
          symbols_.emplace(size.symbol, std::clamp(nearest, size.least, size.most)).first->second;
      shape[size.axis] = size.factor * value + size.offset;
    }
    return shape;
  }

  Shape DefaultShape(const Function& function, ValueId id) {
    const Type& type = function.values[id].type;
    const auto found = function.suggested_shapes.find(id);
    if (found == function.suggested_shapes.end() || !type.Admits(type.dtype, found->second.usual))
      return WithSymbols(function, id, WithDefaultSizes(type.shape.value_or(Shape())));
    const auto& [usual, largest] = found->second;
    const bool can_grow = largest != usual && largest.size() == usual.size() &&
                          type.Admits(type.dtype, WithDefaultSizes(largest));
    has_larger_sizes_ |= can_grow && !at_largest_sizes_;
    return can_grow && at_largest_sizes_ ? WithDefaultSizes(largest) : usual;
  }

  void ResolveShapes() {
    std::vector<std::string> names;
    std::vector<std::string> open;
    for (const Function* function : functions_) {
      for (const ValueId id : function->body.arguments) {
        const Value& argument = function->values[id];
        names.push_back(argument.name);
        if (argument.key != argument.name) names.push_back(argument.key);
        if (IsOpen(argument.type)) open.push_back(argument.key);
      }
    }
    for (const auto& [name, shape] : options_.shapes) {
      if (name.empty() && open.empty())
        throw InputError("--shape: no argument of the model has a dynamic size");
      if (name.empty() ? open.size() != 1 : std::ranges::count(names, name) == 0) {
        throw InputError(Format("--shape {}{}: name one of the model's arguments: {}",
                                name.empty() ? "" : name + "=", ToString(shape), Abridge(names)));
      }
      shapes_[name.empty() ? open[0] : name] = shape;
    }
  }

  // The sizes that a model declares have been checked against what the command holds.
  void CheckMemory(const reference::Job& job) {
    const Function& function = *job.function;
    if (data_.footprints.contains(&function)) return;
    const Footprint footprint = data_.footprints[&function] =
        FootprintOf(program_, function, job.inputs);
    const auto is_open = [&](ValueId id) { return IsOpen(function.values[id].type); };
    const std::string shortage = ShortageOfMemory(footprint, Holding::kOneValue);
    if (!shortage.empty() && std::ranges::any_of(function.body.arguments, is_open))
      throw InputError(program_.path, "at these sizes, " + shortage);
  }

  Tensor Fitted(const Tensor& given, const std::string& name, std::optional<DType> dtype) {
    const Tensor x = Losslessly(given, dtype.value_or(given.dtype()));
    if (x.dtype() != given.dtype())
      Assume(Format("input {} is converted from {} without loss", name, Name(given.dtype())));
    return x;
  }

  // Null if the user has a say in the inputs, since the examples' sizes go together.
  const Tensor* ExampleFor(const Value& argument) const {
    const NamedTensors& examples =
        options_.examples.empty() ? program_.examples : options_.examples;
    const auto found = examples.find(argument.name);
    if (found == examples.end() || !options_.inputs.empty() || !options_.spelled_inputs.empty() ||
        !shapes_.empty() || (!options_.repeats_examples && (options_.seed != 0 || options_.frames)))
      return nullptr;
    const Tensor& x = found->second;
    return argument.type.Admits(x.dtype(), x.shape()) ? &x : nullptr;
  }

  // One that is to be made up has no elements yet.
  Tensor Input(const Function& function, ValueId id, std::optional<int> frame) {
    const Value& argument = function.values[id];
    const Type& type = argument.type;
    const auto fail = [&](std::string_view cause) {
      throw InputError(program_.path, function.location,
                       Format("argument %{} is {}, {}", argument.name, type.text, cause));
    };
    if (type.kind != Type::Kind::kTensor && type.kind != Type::Kind::kInt &&
        type.kind != Type::Kind::kFloat && type.kind != Type::Kind::kBool) {
      fail("and only tensors and numbers can be passed");
    }
    auto chosen = shapes_.find(argument.key);
    if (chosen == shapes_.end()) chosen = shapes_.find(argument.name);
    const auto fits = [&](std::optional<DType> dtype, const Shape& shape) {
      return type.is_tensor() ? type.Admits(dtype, shape) : shape.empty();
    };
    if (chosen != shapes_.end() && !fits(type.dtype, chosen->second)) {
      fail(Format("which --shape {} does not fit", ToString(chosen->second)));
    }

    if (Tensor given = inputs_.Take(argument, frame); given.defined()) {
      given = Fitted(given, argument.name, type.dtype);
      if (!fits(given.dtype(), given.shape()) ||
          (chosen != shapes_.end() && chosen->second != given.shape())) {
        throw InputError(
            inputs_.path(),
            Format("'{}' is {}, but the model needs {}", argument.name, Describe(given),
                   chosen != shapes_.end() ? ToString(chosen->second) : type.text));
      }
      return given;
    }
    if (const Tensor* example = ExampleFor(argument); example != nullptr) {
      Assume(Format("input {} is the example of the export, {}", argument.key, Describe(*example)));
      return *example;
    }
    if (!options_.may_make_up_inputs) Refuse("--inputs", {argument.name});
    data_.made_up_inputs = true;
    if (!type.is_tensor()) return MakeUpNumber(argument);

    if (chosen == shapes_.end() && !type.shape)
      fail(Format("so give its shape with --shape {}=...", argument.name));
    const Shape shape = chosen != shapes_.end() ? chosen->second : DefaultShape(function, id);
    Tensor tensor(type.dtype.value_or(DType::kF32), shape, nullptr);
    const bool chose_sizes = chosen == shapes_.end() && IsOpen(type);
    if (chose_sizes) made_up_shapes_[argument.key] = shape;
    Assume(Format("input {} is made up from seed {}, as {}{}", argument.key, options_.seed,
                  Describe(tensor), chose_sizes ? " (default sizes; see --shape)" : ""));
    return tensor;
  }

  Tensor MakeUpInput(const Function& function, ValueId id, DType dtype, const Shape& shape,
                     std::optional<int> frame = {}) const {
    Use use = roles_.OfValue(function, id);
    // That an argument is added or multiplied does not make it a parameter.
    if (use.role == Role::kBias || use.role == Role::kScale) use.role = Role::kPlain;
    if (!IsFloat(dtype) && function.values[id].name.ends_with("attention_mask"))
      use.role = Role::kMask;
    return MakeUp(options_.seed, "%" + KeyInFrame(function.values[id].key, frame), dtype, shape,
                  use);
  }

  Tensor MakeUpNumber(const Value& argument) {
    DType dtype = argument.type.kind == Type::Kind::kInt ? DType::kI64 : DType::kF64;
    if (argument.type.kind == Type::Kind::kBool) dtype = DType::kBool;
    Tensor number = MakeUp(options_.seed, "%" + argument.key, dtype, {},
                           {dtype == DType::kBool ? Role::kPlain : Role::kPositive});
    Assume(Format("input {} is made up from seed {}, as {}", argument.key, options_.seed,
                  number.At(0)));
    return number;
  }

  // `tensors` has what the model holds itself too. A weight that no op reads cannot matter.
  void CheckCheckpoint(const Binding& binding, const std::vector<Tensor>& tensors) {
    std::set<size_t> read;
    for (const Function* function : functions_) {
      ForEachReachableOp(program_, *function, [&](const Function&, const Op& op) {
        if (op.kind == OpKind::kWeight) read.insert(op.target);
      });
    }
    std::vector<const Weight*> lacking;
    std::vector<const Weight*> held;
    for (const size_t i : read) {
      if (!tensors[i].defined()) lacking.push_back(&program_.weights[i]);
      if (program_.weights[i].data.defined() && !binding.tensors[i].defined())
        held.push_back(&program_.weights[i]);
    }
    std::ranges::copy(MeantToBeReplaced(held, binding), std::back_inserter(lacking));
    if (lacking.empty()) return;
    const std::string path = options_.weights.string();
    const std::string lack = DescribeLack(lacking, binding);
    if (options_.is_partial) return data_.warnings.push_back(Format("{}: {}", path, lack));
    throw InputError(path, Format("{}\nWith --partial, the run goes on without what it lacks.{}",
                                  lack, GuessedNamesFile(lacking, binding)));
  }

  // On made-up floats whatever the user gave, so that the weights do not depend on the inputs.
  void CalibrateOn(reference::Job job) {
    for (size_t i = 0; i < job.inputs.size(); ++i) {
      Tensor& input = job.inputs[i];
      const ValueId id = job.function->body.arguments[i];
      if (IsFloat(input.dtype()) && job.function->values[id].type.is_tensor()) {
        input = MakeUpInput(*job.function, id, input.dtype(), input.shape());
      }
    }
    try {
      Calibrate(job, roles_, adjustable_);
    } catch (const UnsupportedError&) {
      if (adjustable_.empty()) return;
      data_.warnings.emplace_back(
          "the made-up weights are not all calibrated, since LibTorch cannot run the model");
    } catch (const InputError& error) {
      if (made_up_shapes_.empty()) throw;
      std::vector<std::string> words;
      for (const auto& [key, shape] : made_up_shapes_)
        words.insert(words.end(), {"--shape", Format("{}={}", key, ToString(shape))});
      throw InputError(Format(
          "{}\nThe dynamic sizes were made up, as {}. Give others that way, or give --inputs.",
          error.what(), ShellCommand(words)));
    }
  }

  [[noreturn]] void Refuse(std::string_view option, const std::vector<std::string>& missing) const {
    throw InputError(program_.path,
                     Format("the dump was computed from particular data, and there is none "
                            "for {}. Give it with {}; "
                            "or, if difftest made it up, give that run's --seed",
                            Abridge(missing), option));
  }

  const Program& program_;
  std::vector<const Function*> functions_;
  const DataOptions& options_;
  bool at_largest_sizes_;
  bool has_larger_sizes_ = false;
  Roles roles_;
  GivenInputs inputs_;

  std::map<std::string, Shape> shapes_;
  std::map<std::string, Shape> made_up_shapes_;
  std::map<std::string, int64_t> symbols_;  // Of the function whose inputs are being made.
  std::set<size_t> adjustable_;
  Data data_;
};

}  // namespace

Data Prepare(const Program& program, const std::vector<const Function*>& functions,
             const DataOptions& options) {
  Preparation usual(program, functions, options, false);
  try {
    return usual.Run();
  } catch (const InputError&) {
    // Core ML's converter makes the least sizes the default, and a model may not run at those.
    if (!usual.has_larger_sizes()) throw;
  }
  return Preparation(program, functions, options, true).Run();
}

reference::Job OnSample(reference::Job job, DataOptions options,
                        const std::filesystem::path& sample) {
  options.inputs = sample;
  Preparation preparation(*job.program, {job.function}, options, false);
  job.inputs = preparation.MakeJobs().jobs[0].inputs;
  if (std::ranges::any_of(job.program->weights, &Weight::is_input))
    job.weights = preparation.Weights();
  return job;
}

std::vector<const Function*> ChooseFunctions(const Program& program, const std::string& names) {
  if (names.empty()) return program.Entries();
  std::vector<const Function*> functions;
  for (const std::string& name : Split(names, ',')) functions.push_back(&program.Entry(name));
  return functions;
}

std::string KeyInFrame(const std::string& key, std::optional<int> frame) {
  return frame ? Format("{}@{}", key, *frame) : key;
}

}  // namespace difftest::harness
