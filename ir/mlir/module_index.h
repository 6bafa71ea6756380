#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/mlir/syntax.h"
#include "ir/scanner.h"

namespace difftest::mlir {

// A value that is defined outside any function: a literal, a constant, a list or an object.
struct StaticValue {
  const syntax::Op* op = nullptr;
  std::vector<StaticValue*> operands = {};
  std::map<std::string, StaticValue*> slots = {};  // Of an object.
  std::vector<std::string> paths = {};             // The globals and slot paths that hold it.
};

// What a file declares outside its functions, by name: functions, globals and the object graph.
class ModuleIndex {
 public:
  ModuleIndex(const Source& source, const syntax::File& file);

  // The symbol or string in the first of these attributes that the op has.
  std::string NameIn(const syntax::Op& op,
                     std::initializer_list<std::string_view> attributes) const;

  const std::vector<const syntax::Op*>& functions() const { return functions_; }
  // These fail at `user` if there is no such thing.
  const syntax::Op& Function(const std::string& symbol, const syntax::Op& user) const;
  const syntax::Op& Method(const StaticValue& object, const std::string& name,
                           const syntax::Op& user) const;

  // The object that no slot holds; null without an object graph.
  const StaticValue* root() const { return root_; }

  // The first value of every global and object slot, by path. Null if it has none.
  const std::map<std::string, const StaticValue*>& variables() const { return variables_; }
  // Whether some function may assign to the variable, or may read it.
  bool IsAssigned(const std::string& path) const;
  bool IsRead(const std::string& path) const;

  static std::string PathOf(const StaticValue& object, const std::string& slot);

 private:
  using Scope = std::map<std::string, StaticValue*>;

  void Index(const std::vector<syntax::Op>& ops, Scope& scope);
  void IndexFunction(const syntax::Op& op);
  void IndexSlot(const syntax::Op& op);
  void IndexFirstValues(const syntax::Op& op, const Scope& scope);
  void IndexValue(const syntax::Op& op, Scope& scope);
  void NoteAccesses(const syntax::Op& op);
  StaticValue* Find(const Scope& scope, const syntax::Value& use) const;
  void SetVariable(const std::string& path, StaticValue* value);
  void NameSlots(const StaticValue& object);

  const Source* source_;
  std::deque<StaticValue> values_;
  std::vector<const syntax::Op*> functions_;
  std::map<std::string, const syntax::Op*> symbols_;
  std::map<std::string, const syntax::Op*> classes_;  // By the text of their objects' type.
  std::map<std::string, const StaticValue*> variables_;
  std::set<std::string> assigned_;
  std::set<std::string> read_;
  StaticValue* root_ = nullptr;
};

}  // namespace difftest::mlir
