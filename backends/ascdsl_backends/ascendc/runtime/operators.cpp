// The tiling key and the workspace of a launch.
#include "ascdsl/operators.h"

#include "acl/acl.h"
#include "runtime.h"

uint64_t g_tilingKey = 0;
const uint64_t& TILING_KEY_VAR = g_tilingKey;

namespace ascdsl {

bool usesSystemWorkspace = false;
bool isLoaded = false;
int kernelMode = -1;

namespace {
Workspace* workspace;
}

Workspace::Workspace(bool ofDebugLibrary) : fixed(ofDebugLibrary)
{
    workspace = this;
    if (usesSystemWorkspace) {
        own = Allocate(AscendC::RESERVED_WORKSPACE, kSystemWorkspace, false);
    }
}

Workspace::~Workspace()
{
    if (own) {
        aclrtFree(own);
    }
}

uint8_t* SystemWorkspace()
{
    ThisCore();
    return workspace->given ? workspace->given : static_cast<uint8_t*>(workspace->own);
}

// The framework has set it before an operator's kernel starts, so there only force changes it.
void SetSystemWorkspace(uint8_t* given, bool force)
{
    if (running && !workspace->fixed && (force || !(workspace->given || isLoaded))) {
        workspace->given = given;
    }
}

// The framework passes a kernel the user's part, so that is usually the answer as it is.
uint8_t* UserWorkspace(uint8_t* passed)
{
    return running && workspace->given ? workspace->given + AscendC::RESERVED_WORKSPACE : passed;
}

void CheckTiling(const void* pointer, size_t bytes)
{
    if (!pointer) {
        Fail("bounds", "the tiling pointer is null; pass the kernel its tiling data");
    }
    const int64_t left = BytesLeft(pointer);
    if (IsDeviceMemory(pointer) && left < static_cast<int64_t>(bytes)) {
        Note("bounds", "the kernel reads %zu bytes of tiling data, but it was given only %ld; pass "
             "the struct that it reads", bytes, left);
    }
}

}  // namespace ascdsl
