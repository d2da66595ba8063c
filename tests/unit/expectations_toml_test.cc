// Text on which toml++, left to itself, has undefined behaviour. The sanitizers would show that.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/base/error.h"
#include "replay/corpus/expectations.h"

namespace gemmrepro {
namespace {

std::string TomlComplaint(const std::string& text) {
  try {
    ParseExpectations(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "no complaint";
}

TEST(ExpectationsToml, KeepsLettersInEveryKindOfString) {
  for (const std::string letter : {"\u00e9", "\u0416", "\u3042", "\ufb50", "\u4e2d"}) {
    for (const std::string& value : {Format("\"{}\"", letter), Format("'{}'", letter),
                                     Format("\"\"\"\\\n  {}\"\"\"", letter)}) {
      const std::string text = Format("# {}\n[[expect]]\nskip = {}\n", letter, value);
      EXPECT_EQ(ParseExpectations(text).entries.at(0).skip, letter);
    }
  }
}

TEST(ExpectationsToml, NamesTheLineAndTheLetter) {
  for (const char* line : {"\u00e9 = 1", "\"\u00e9\" = 1", "a = 1\u00e9", "[\u00e9]"}) {
    EXPECT_THAT(TomlComplaint(Format("\n{}", line)),
                testing::AllOf(testing::StartsWith("line 2: "), testing::HasSubstr("\u00e9")));
  }
}

TEST(ExpectationsToml, RefusesMalformedAndDeepText) {
  std::string dotted;
  for (int i = 0; i < 8000; ++i) dotted += "a.";
  for (const std::string& text :
       std::vector<std::string>{"[!]", "[[!]]", "a = '\xc3'", "a = " + std::string(16'000, '['),
                                dotted + "a = 1", "[" + dotted + "a]"})
    EXPECT_THAT(TomlComplaint(text), testing::StartsWith("line 1: "));
}

}  // namespace
}  // namespace gemmrepro
