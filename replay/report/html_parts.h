// What every web page is made of.
#pragma once

#include <span>
#include <string>

#include "replay/report/document.h"

namespace gemmrepro {

std::string Escaped(std::string_view text);
std::string SectionsHtml(std::span<const Section> sections);
// One self-contained page that can run no script. Only `body` is HTML already.
std::string PageHtml(std::string_view title, std::string_view headline, std::string_view body);

}  // namespace gemmrepro
