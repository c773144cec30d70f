// docs/sac-format.md is the format's specification, so it must say just what the schema does.
#include "base/files.h"
#include "runtime/formats/sac/schema.h"
#include "tests/support/support.h"

namespace saccade::sac {
namespace {

/// Gives each member's type as the manual spells it, and checks the row of each record that it meets.
class ManualChecker {
 public:
  template <class Record>
  std::string record() {
    std::string fields;
    for_each_stored<Record>([&](const char* name, auto member) {
      fields +=
          std::string(fields.empty() ? " " : ", ") + "`" + name + "` " + this->type_of(Record{}.*member);
    });
    const std::string row = "| " + std::string(Schema<Record>::kName) + " |" + fields + " |\n";
    CHECK_MESSAGE(test::contains(manual_, row), row);
    return Schema<Record>::kName;
  }

 private:
  static std::string type_of(const std::string& /*text*/) { return "text"; }
  static std::string type_of(const std::vector<std::int8_t>& /*codes*/) { return "codes"; }
  template <class Item>
  std::string type_of(const std::vector<Item>& /*list*/) {
    return "[" + type_of(Item{}) + "]";
  }
  template <std::size_t Size>
  static std::string type_of(const std::array<float, Size>& /*numbers*/) {
    return std::to_string(Size) + " floats";
  }
  template <class Held>
  std::string type_of(const std::optional<Held>& /*held*/) {
    return type_of(Held{}) + "?";
  }
  template <class Held>
  std::string type_of(const std::shared_ptr<const Held>& /*held*/) {
    return type_of(Held{}) + "?";
  }
  template <class... Operations>
  std::string type_of(const std::variant<Operations...>& /*op*/) {
    (record<Operations>(), ...);
    return "operation";
  }

  template <class Member>
  std::string type_of(const Member& /*value*/) {
    if constexpr (std::is_enum_v<Member>) {
      std::string names = name_of(Member{});
      for (int number = 1; name_of(static_cast<Member>(number)) != nullptr; ++number)
        names += std::string(" ") + name_of(static_cast<Member>(number));
      return "{" + names + "}";
    } else if constexpr (std::is_arithmetic_v<Member>) {
      return std::is_same_v<Member, bool> ? "bool" : std::is_integral_v<Member> ? "int" : "float";
    } else {
      return record<Member>();
    }
  }

  const std::string manual_ = read_text("docs/sac-format.md");
};

TEST_CASE("the manual lists every record, field and choice of a .sac") { ManualChecker().record<Model>(); }

}  // namespace
}  // namespace saccade::sac
