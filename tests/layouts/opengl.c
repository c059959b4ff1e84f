/* Compiles only if what the recorder declares of OpenGL, GLX and EGL is what the real headers say. */
#define GL_GLEXT_PROTOTYPES
#define GLX_GLXEXT_PROTOTYPES
#define EGL_EGLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#include <GLES2/gl2platform.h>

/* Both headers have this extension, with other functions for OpenGL ES. */
#undef GL_KHR_debug
#include <GLES2/gl2ext.h>

#define OPENGL_HEADERS_ARE_INCLUDED
#include "opengl/api.h"

/* These are only in the header of OpenGL ES 1, which cannot be included with the others. */
__typeof__(glBindFramebuffer) glBindFramebufferOES;
__typeof__(glDeleteFramebuffers) glDeleteFramebuffersOES;
__typeof__(glFramebufferTexture2D) glFramebufferTexture2DOES;
__typeof__(glGenerateMipmap) glGenerateMipmapOES;
__typeof__(glRenderbufferStorage) glRenderbufferStorageOES;

/* Its header leaves a const out. */
__typeof__(glCreateShaderProgramv) glCreateShaderProgramvEXT;

#define SAME_GL(name, value) _Static_assert(GL_##name == (value), #name);
#define SAME_EGL(name, value) _Static_assert(EGL_##name == (value), #name);
FOR_EACH_GL_CONSTANT(SAME_GL)
FOR_EACH_EGL_CONSTANT(SAME_EGL)

#define FUNCTION(result, name, suffix, ...)                                                                    \
    _Static_assert(__builtin_types_compatible_p(name##suffix##_function, __typeof__(name##suffix)),            \
                   #name #suffix);
#define HELPER FUNCTION
#include "opengl/functions.def"
