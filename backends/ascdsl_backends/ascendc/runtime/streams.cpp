// Streams, events and captured graphs. Tasks run in the order in which the host gave them, which
// is one of the orders that the events allow.
#include <fstream>
#include <utility>

#include "runtime.h"

namespace ascdsl {
namespace {

struct Graph {
    struct Task {
        const char* name;
        std::function<int()> run;
    };

    std::vector<Task> tasks;
    std::vector<Graph**> members;  // where its streams and events point to it, while it captures
};

// A stream or an event.
struct Handle {
    Graph* capture = nullptr;

    void Join(Graph* graph)
    {
        if ((capture = graph)) {
            graph->members.push_back(&capture);
        }
    }
};

Handle& HandleOf(void* handle)
{
    static Handle defaultStream;
    return handle ? *static_cast<Handle*>(handle) : defaultStream;
}

// Handles are never freed, so that one that is destroyed during a capture does no harm.
aclError Create(void** handle, const char* refusal)
{
    return handle ? (*handle = new Handle, ACL_SUCCESS) : Refuse(refusal);
}

}  // namespace

int Submit(void* stream, const char* name, std::function<int()> task)
{
    Graph* graph = HandleOf(stream).capture;
    return graph ? (graph->tasks.push_back({name, std::move(task)}), ACL_SUCCESS) : task();
}

}  // namespace ascdsl

using namespace ascdsl;

aclError aclrtCreateStream(aclrtStream* stream)
{
    return Create(stream, "aclrtCreateStream needs a pointer to fill");
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    return HandleOf(stream).capture ? Refuse("a stream cannot be synchronised while it captures")
                                    : ACL_SUCCESS;
}

aclError aclrtCreateEvent(aclrtEvent* event)
{
    return Create(event, "aclrtCreateEvent needs a pointer to fill");
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
    if (!event) {
        return Refuse("aclrtRecordEvent needs an event");
    }
    HandleOf(event).Join(HandleOf(stream).capture);
    return ACL_SUCCESS;
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
    if (!event) {
        return Refuse("aclrtStreamWaitEvent needs an event");
    }
    if (Graph* graph = HandleOf(event).capture) {
        HandleOf(stream).Join(graph);
    }
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode)
{
    if (HandleOf(stream).capture) {
        return Refuse("aclmdlRICaptureBegin is given a stream that is already capturing");
    }
    HandleOf(stream).Join(new Graph);
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* model)
{
    Graph* graph = HandleOf(stream).capture;
    if (!graph || !model) {
        return Refuse("aclmdlRICaptureEnd needs a stream that is capturing, and a pointer to fill");
    }
    for (Graph** member : std::exchange(graph->members, {})) {
        *member = nullptr;
    }
    *model = graph;
    return ACL_SUCCESS;
}

aclError aclmdlRIExecuteAsync(aclmdlRI model, aclrtStream stream)
{
    if (!model) {
        return Refuse("aclmdlRIExecuteAsync needs a captured model");
    }
    for (const Graph::Task& task : static_cast<Graph*>(model)->tasks) {
        if (const aclError error = Submit(stream, task.name, task.run)) {
            return error;
        }
    }
    return ACL_SUCCESS;
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI model, const char* path, uint32_t)
{
    if (!model || !path) {
        return Refuse("aclmdlRIDebugJsonPrint needs a captured model and a path");
    }
    std::string tasks;
    for (const Graph::Task& task : static_cast<Graph*>(model)->tasks) {
        tasks += (tasks.empty() ? "{\"name\": " : ", {\"name\": ") + Quoted(task.name) + "}";
    }
    const bool written = bool(std::ofstream(path) << "[" << tasks << "]" << std::endl);
    return written ? ACL_SUCCESS : Refuse("aclmdlRIDebugJsonPrint cannot write its file");
}

aclError aclmdlRIDestroy(aclmdlRI model)
{
    delete static_cast<Graph*>(model);
    return ACL_SUCCESS;
}
