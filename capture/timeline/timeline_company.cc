// Which launches may have run beside a GEMM whose data is being checked.
#include <algorithm>

#include "capture/timeline/timeline.h"

namespace gemmrepro {

bool Timeline::HasCompany(const Driver& cuda, CUstream handle) {
  Lock lock(mutex_);
  const Stream* stream = StreamOf(cuda, handle != nullptr ? handle : CU_STREAM_LEGACY, lock);
  return stream != nullptr && streams_.HasCompany(*stream);
}

std::shared_ptr<const Company> Timeline::FollowCompany(const QueuedWork& work) {
  constexpr uint64_t kFurthestBack = 256;
  auto company = std::make_shared<Company>();
  const Lock lock(mutex_);
  const Stream* stream = work.operations > 0 ? streams_.Find(work.stream) : nullptr;
  if (stream == nullptr) return company;
  *company = {work.order, stream->slot};
  const uint64_t look_back =
      streams_.HasCompany(*stream) ? std::min(kFurthestBack, log_.activity_count) : 0;
  // Half of the room is left for the launches that follow.
  for (uint64_t age = 1; age <= look_back && company->launches.size() < Company::kMostLaunches / 2;
       ++age) {
    const Activity& x = log_.activities[(log_.activity_count - age) % TimelineLog::kActivities];
    const TimelineLog::Stream& other = log_.StreamOf(x);
    if (x.is_launch() && !x.is_of_test && other.device == stream->device &&
        x.order > other.finished && !streams_.Follows(*stream, x.stream, x.order))
      company->launches.push_back(x);
  }
  std::ranges::reverse(company->launches);
  std::erase_if(companies_, [](const std::weak_ptr<Company>& x) { return x.expired(); });
  const bool are_of_one_stream = companies_.empty() || stream_of_companies_ == stream->slot;
  stream_of_companies_ = are_of_one_stream ? stream->slot : kSeveralStreams;
  companies_.push_back(company);
  return company;
}

void Timeline::JoinCompanies(const Stream& stream, Activity launch) {
  if (stream.capture || launch.is_of_test) return;
  launch.order = stream.last_launch;
  std::erase_if(companies_, [&](const std::weak_ptr<Company>& kept) {
    const std::shared_ptr<Company> company = kept.lock();
    if (!company || company->order <= log_.streams[company->stream].finished) return true;
    if (log_.streams[company->stream].device == stream.device &&
        !streams_.Follows(stream, company->stream, company->order))
      company->launches.push_back(launch);
    return company->launches.size() >= Company::kMostLaunches;
  });
}

Company Timeline::SoFar(const Company& company) const {
  const Lock lock(mutex_);
  return company;
}

}  // namespace gemmrepro
