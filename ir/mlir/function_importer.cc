#include "ir/mlir/function_importer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "ir/format.h"
#include "ir/mlir/body_builder.h"
#include "ir/mlir/hints.h"
#include "ir/mlir/onnx_ops.h"
#include "ir/mlir/spellings.h"
#include "ir/mlir/statics.h"
#include "ir/mlir/types.h"
#include "ir/onnx/node.h"
#include "ir/onnx/types.h"

namespace difftest::mlir {
namespace {

class FunctionImporter {
 public:
  FunctionImporter(ProgramBuilder& builder, Function& function)
      : body_(builder, function), function_(&function) {}

  void Import(const syntax::Op& source, const ProgramBuilder::Objects& objects, bool is_entry) {
    if (source.regions.size() != 1) body_.Fail(source, "this function has no body");
    const syntax::Region& region = source.regions[0];
    function_->values.reserve(region.arguments.size() + region.ops.size());
    if (const int opset = OnnxOpsetOf(body_, source); opset > 0)
      function_->opset = onnx::OpsetName(opset);
    for (size_t i = 0; i < region.arguments.size(); ++i) {
      ImportArgument(region.arguments[i], i < objects.size() ? objects[i] : nullptr);
    }
    if (is_entry) InitializeSlots(body_, source);
    body_.block().results = ImportOps(region, source);
    if (source.returns) CheckTypes(region.ops.back(), body_.block().results, *source.returns);
  }

 private:
  void ImportArgument(const syntax::Value& argument, const StaticValue* object) {
    if (object != nullptr) {
      body_.Bind(argument, {.object = object});
      return;
    }
    const ValueId id = body_.Define(argument);
    body_.block().arguments.push_back(id);
    if (const auto bound = argument.attributes.find("torch.type_bound");
        bound != argument.attributes.end()) {
      Scanner scanner = body_.ScannerAt(bound->second);
      const Type narrower = ParseType(scanner);
      body_.value(id).type.shape = narrower.shape;
      body_.value(id).type.dtype = narrower.dtype;
    }
  }

  // Imports all but the terminator, and gives the values that it yields.
  std::vector<ValueId> ImportOps(const syntax::Region& region, const syntax::Op& owner) {
    for (const syntax::Op& op : region.ops) {
      if (op.name == syntax::kBlockLabel)
        body_.Fail(op, "branches between blocks are lowered code, which is not read");
    }
    if (body_.block().ops.empty()) body_.block().ops.reserve(region.ops.size());
    for (const syntax::Op& op : region.ops) {
      if (const Form form = FormOf(op.name); form != Form::kYield) {
        ImportOp(op, form);
      } else if (&op == &region.ops.back()) {
        return body_.Values(op.operands);
      } else {
        body_.Fail(op, Format("{} must be the last op of its block", op.name));
      }
    }
    body_.Fail(owner,
               Format("this {} has a block that does not end in a return or a yield", owner.name));
  }

  void CheckTypes(const syntax::Op& op, std::span<const ValueId> given,
                  const std::vector<Type>& wanted) const {
    if (given.size() != wanted.size()) {
      body_.Fail(
          op, Format("{} has {} values where {} are needed", op.name, given.size(), wanted.size()));
    }
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string& type = body_.value(given[i]).type.text;
      if (!type.empty() && type != wanted[i].text) {
        body_.Fail(op, Format("{} has {} where {} is needed", op.name, type, wanted[i].text));
      }
    }
  }

  void ImportOp(const syntax::Op& op, Form form) {
    switch (form) {
      case Form::kTypedConstant:
      case Form::kBool:
      case Form::kInt:
      case Form::kFloat:
      case Form::kNumber:
      case Form::kString:
      case Form::kNone:
      case Form::kLiteral:
        return ImportConstant(body_, op);
      case Form::kPack:
        return ImportSimple(OpKind::kPack, op, op.operands.size(), 1);
      case Form::kUnpack:
        return ImportSimple(OpKind::kUnpack, op, 1, op.results.size());
      case Form::kAlias:
        return ImportAlias(op);
      case Form::kCopy:
        return ImportSimple(OpKind::kCopy, op, 1, 1);
      case Form::kOverwrite:
        return ImportSimple(OpKind::kOverwrite, op, 2, 0);
      case Form::kGetGlobal:
      case Form::kGetAttr:
      case Form::kSetGlobal:
      case Form::kSetAttr:
        return ImportAccess(body_, op);
      case Form::kShapeHint:
        return ImportShapeHint(op);
      case Form::kIf:
      case Form::kLoop:
        return ImportControlFlow(op, form == Form::kLoop);
      case Form::kCalculate:
        return ImportCalculate(op);
      case Form::kCall:
      case Form::kCallMethod:
      case Form::kCallIndirect:
        return ImportCall(op, form);
      default:
        return ImportOperator(
            op, form == Form::kNamedOperator ? body_.index().NameIn(op, {"name"}) : op.name);
    }
  }

  void ImportSimple(OpKind kind, const syntax::Op& op, size_t operands, size_t results) {
    body_.Require(op, operands, results);
    body_.Emit(kind, op, body_.Values(op.operands));
  }

  void ImportShapeHint(const syntax::Op& op) {
    const Source& source = body_.program().source();
    if (op.results.size() == 1) symbols_[op.results[0].name] = ReadSymbol(op, source);
    const std::vector<ValueId>& arguments = function_->body.arguments;
    const auto bound = std::ranges::find_if(arguments, [&](ValueId id) {
      return !op.operands.empty() && body_.value(id).name == op.operands[0].name;
    });
    if (bound == arguments.end()) return;
    for (SymbolicSize size : ReadSizes(op, source, symbols_)) {
      size.argument = *bound;
      function_->symbolic_sizes.push_back(size);
    }
  }

  void ImportAlias(const syntax::Op& op) {
    body_.Require(op, 1, 1);
    if (const StaticValue* object = body_.Find(op.operands[0]).object) {
      body_.Bind(op.results[0], {.object = object});
    } else {
      body_.Emit(OpKind::kAlias, op, body_.Values(op.operands));
    }
  }

  void ImportOperator(const syntax::Op& op, const std::string& written_name) {
    if (onnx::IsOnnxOp(written_name))
      return ImportOnnx(op, written_name.substr(onnx::kPrefix.size()));
    std::vector<ValueId> operands = body_.Values(op.operands);
    std::vector<const Type*> types(operands.size());
    std::ranges::transform(operands, types.begin(),
                           [&](ValueId id) { return &body_.value(id).type; });
    std::string name = OperatorName(written_name, types);
    Op& result = body_.Emit(OpKind::kOperator, op, std::move(operands));
    result.name = std::move(name);
    result.origin = OriginOf(op, body_.program().source(), body_.program().aliases());
    if (result.name == "runtime.assert") {
      CheckTypes(op, result.operands, {{.text = "!torch.bool"}});
      result.constant = body_.index().NameIn(op, {"name", "message"});
    }
  }

  void ImportOnnx(const syntax::Op& op, const std::string& type) {
    if (onnx::OpsetOf(*function_) == 0)
      body_.Fail(op,
                 "ONNX's ops are read as IREE's importer writes them, with "
                 "torch.onnx_meta.opset_version on their function; or give the .onnx file itself");
    if (type != "If") return ImportOnnxOp(body_, op, type, *function_);
    body_.Require(op, 1, op.results.size(), 2);
    Op result =
        onnx::MakeIf(body_.Values(op.operands)[0], body_.program().source().LocationOf(op.offset),
                     *function_, body_.block());
    for (const size_t branch : {1, 0}) {  // They are written by name, and so `else` first.
      Block& block = result.regions.emplace_back();
      body_.Within(block, [&] { block.results = ImportOps(op.regions[branch], op); });
      if (block.results.size() != op.results.size())
        body_.Fail(op, "a branch yields the wrong number of values");
    }
    for (const syntax::Value& value : op.results) result.results.push_back(body_.Define(value));
    body_.block().ops.push_back(std::move(result));
  }

  void ImportControlFlow(const syntax::Op& op, bool is_loop) {
    const size_t carried = op.results.size();
    body_.Require(op, is_loop ? 2 + carried : 1, carried, is_loop ? 1 : 2);
    const Type flag = {.text = "!torch.bool"};
    std::vector<Type> yields;
    if (is_loop) yields.push_back(flag);
    for (const syntax::Value& result : op.results)
      yields.push_back(result.declared().value_or(Type()));
    std::vector<Type> takes = {is_loop ? Type{.text = "!torch.int"} : flag};
    if (is_loop) takes.insert(takes.end(), yields.begin(), yields.end());
    const std::vector<ValueId> operands = body_.Values(op.operands);
    CheckTypes(op, operands, takes);

    std::vector<Block> regions;
    for (const syntax::Region& region : op.regions) {
      if (region.arguments.size() != (is_loop ? 1 + carried : 0)) {
        body_.Fail(op, Format("a block of this {} has the wrong number of arguments", op.name));
      }
      Block& block = regions.emplace_back();
      body_.Within(block, [&] {
        for (const syntax::Value& argument : region.arguments) ImportArgument(argument, nullptr);
        block.results = ImportOps(region, op);
      });
      CheckTypes(region.ops.back(), block.results, yields);
    }
    body_.Emit(is_loop ? OpKind::kLoop : OpKind::kIf, op, operands).regions = std::move(regions);
  }

  void ImportCalculate(const syntax::Op& op) {
    body_.Require(op, 0, op.results.size(), 1);
    std::vector<ValueId> results;
    body_.Within(body_.block(), [&] { results = ImportOps(op.regions[0], op); });
    if (results.size() != op.results.size())
      body_.Fail(op, "this op yields the wrong number of values");
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueId alias = body_.Define(op.results[i]);
      body_.Append(OpKind::kAlias, op, {results[i]}).results = {alias};
    }
  }

  void ImportCall(const syntax::Op& op, Form form) {
    const ModuleIndex& index = body_.index();
    const std::span<const syntax::Value> arguments = op.operands;
    const bool is_indirect = form == Form::kCallIndirect && !arguments.empty();
    std::string name =
        is_indirect ? body_.Find(arguments[0]).symbol : index.NameIn(op, {"name", "callee"});
    const syntax::Op& callee = form == Form::kCallMethod ? index.Method(body_.Object(op), name, op)
                                                         : index.Function(name, op);
    if (form == Form::kCallMethod) name = ModuleIndex::PathOf(body_.Object(op), name);

    ProgramBuilder::Objects objects;
    std::vector<syntax::Value> data;
    for (const syntax::Value& argument : arguments.subspan(is_indirect ? 1 : 0)) {
      objects.push_back(body_.Find(argument).object);
      if (objects.back() == nullptr) data.push_back(argument);
    }
    if (callee.regions.empty()) {  // Its code is elsewhere, so neither side can run it.
      body_.Emit(OpKind::kOperator, op, body_.Values(data)).name = "@" + name;
      return;
    }
    const size_t target = body_.program().FunctionFor(callee, objects, name);
    const Block& signature = body_.program().program().functions[target].body;
    if (signature.arguments.size() != data.size() ||
        signature.results.size() != op.results.size()) {
      body_.Fail(op, Format("{} takes {} arguments and gives {} results", name,
                            signature.arguments.size(), signature.results.size()));
    }
    body_.Emit(OpKind::kCall, op, body_.Values(data)).target = target;
  }

  BodyBuilder body_;
  Function* function_;
  std::map<std::string, SymbolicSize> symbols_;
};

}  // namespace

void ImportFunction(ProgramBuilder& builder, const syntax::Op& source,
                    const ProgramBuilder::Objects& objects, Function& function) {
  FunctionImporter(builder, function).Import(source, objects, function.is_entry);
}

}  // namespace difftest::mlir
