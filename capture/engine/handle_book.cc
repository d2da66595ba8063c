#include "capture/engine/handle_book.h"

#include <utility>

#include "proto/bundle_fields.h"

namespace gemmrepro {

HandleBook::Page* HandleBook::FindPage(Handle handle) {
  if (recent_.first == handle) return recent_.second;
  const auto found = pages_.find(handle);
  if (found == pages_.end()) return nullptr;
  recent_ = {handle, &found->second};
  return recent_.second;
}

void HandleBook::Created(Handle handle, Entry by, int cublas_version, const ContextState& context) {
  const std::lock_guard lock(mutex_);
  ++edition_;
  pages_[handle] = {.cublas_version = cublas_version, .is_lt = IsLt(by), .home = context};
}

void HandleBook::Destroyed(Handle handle) {
  constexpr size_t kMostRemembered = 4096;
  const std::lock_guard lock(mutex_);
  ++edition_;
  recent_ = {};
  if (pages_.size() > kMostRemembered)
    std::erase_if(pages_, [](const auto& entry) { return entry.second.destroyed; });
  pages_[handle] = {.destroyed = true};
}

void HandleBook::WorkspaceSet(Handle handle, uint64_t address, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  Page* page = FindPage(handle);
  (page != nullptr ? *page : pages_[handle]).workspace = {address, bytes, true, false};
}

void HandleBook::StreamSet(Handle handle) {
  const std::lock_guard lock(mutex_);
  Page* page = FindPage(handle);
  if (page != nullptr && page->workspace.set) page->workspace = {.dropped = true};
}

unsigned HandleBook::MisuseOf(Page& page, const ContextState& context, const Event& event) {
  using namespace field::Misuse;
  if (page.destroyed) return MISUSE_DESTROYED;
  if (page.cublas_version == 0) return MISUSE_UNSEEN;
  if (page.cublas_version != event.observed.cublas_version) return MISUSE_OTHER_LIBRARY;
  // A classic handle serves cuBLASLt too, and not the reverse.
  if (page.is_lt && IsClassicGemm(event.call.entry)) return MISUSE_LT_HANDLE;
  if (context.id == 0 || page.home.id == 0 || context.id == page.home.id) return MISUSE_NONE;
  // Some calls work in another context, and a program may rely on that.
  if (page.visited == context.id) return MISUSE_OTHER_CONTEXT_AGAIN;
  if (IsGemm(event.call.entry)) page.visited = context.id;
  return context.context == page.home.context ? MISUSE_CONTEXT_GONE : MISUSE_OTHER_CONTEXT;
}

void HandleBook::Describe(Handle handle, const ContextState& context, Event& event) {
  Call& call = event.call;
  Observed& observed = event.observed;
  const std::lock_guard lock(mutex_);
  Page* found = FindPage(handle);
  if (found == nullptr) {
    // The first argument of any other function need not be a handle at all.
    if (HasShape(call.entry) && handle != nullptr)
      observed.handle_misuse = field::Misuse::MISUSE_UNSEEN;
    return;
  }
  Page& page = *found;
  observed.handle_misuse = static_cast<int32_t>(MisuseOf(page, context, event));
  if (observed.handle_misuse != 0) observed.handle_device = page.home.device;
  if (!IsClassicGemm(call.entry)) return;
  call.pointers[Role::workspace].address = page.workspace.address;
  call.workspace_bytes = page.workspace.bytes;
  call.workspace_set = page.workspace.set;
  call.workspace_dropped = page.workspace.dropped;
}

ContextState HandleBook::HomeOf(Handle handle) {
  const std::lock_guard lock(mutex_);
  const Page* page = FindPage(handle);
  return page != nullptr ? page->home : ContextState{};
}

void HandleBook::AddTo(Fingerprint& print, Handle handle) {
  const std::lock_guard lock(mutex_);
  const Page* page = FindPage(handle);
  if (page == nullptr) return;
  const Workspace& workspace = page->workspace;
  print.Add(workspace.address, workspace.bytes);
  print.Add(static_cast<uint64_t>(workspace.set), static_cast<uint64_t>(workspace.dropped));
}

}  // namespace gemmrepro
