// A report as headings and lines, before it becomes terminal text, Markdown or HTML.
#pragma once

#include <string>
#include <vector>

#include "replay/report/phrases.h"

namespace gemmrepro {

struct Section {
  std::string title;
  std::string lead;  // On the title's line.
  Facts facts;
};

struct Document {
  // Answers the user's question.
  std::string headline;
  // 0 for good news, 1 for a failure, anything else for neither.
  int mood = 0;
  std::vector<Section> sections;
  std::string next_command;
};

Document DocumentOf(const pb::Report& report);
// Wraps to 100 columns. No text of a bundle's reaches the terminal unescaped.
std::string TerminalText(const Document& document, bool colour);

}  // namespace gemmrepro
