/* opengl_cases CASE [glx|egl|es]: OpenGL programs whose truth is known. Only glx needs a display. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIDE 256
#define FRAMES 12

static const char *flavour = "egl";
static EGLDisplay display;
static EGLConfig config;
static EGLSurface surface;
static EGLContext context;
static unsigned char pixels[SIDE * SIDE * 4];

static bool is(const char *name)
{
    return strcmp(flavour, name) == 0;
}

static EGLContext new_context(EGLContext shared, bool is_core)
{
    const EGLint core[] = {EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 5, EGL_NONE};
    const EGLint es[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    eglBindAPI(is("es") ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    EGLContext made = eglCreateContext(display, config, shared, is("es") ? es : is_core ? core : NULL);
    assert(made);
    return made;
}

static EGLSurface new_surface(void)
{
    return eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, SIDE, EGL_HEIGHT, SIDE, EGL_NONE});
}

#ifdef WITHOUT_GLX
static void open_window(void)
{
    exit(2);
}
#define swap_window open_window
#define close_display open_window
#else
static Display *x_display;
static Window window;

static void swap_window(void)
{
    glXSwapBuffers(x_display, window);
}

static void close_display(void)
{
    XCloseDisplay(x_display);
}

static void open_window(void)
{
    x_display = XOpenDisplay(NULL);
    assert(x_display);
    XVisualInfo *visual = glXChooseVisual(x_display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    Window root = DefaultRootWindow(x_display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(x_display, root, visual->visual, AllocNone)};
    window = XCreateWindow(x_display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput, visual->visual,
                           CWColormap | CWBorderPixel, &attributes);
    XMapWindow(x_display, window);
    glXMakeCurrent(x_display, window, glXCreateContext(x_display, visual, NULL, True));
    XFree(visual);
}
#endif

static void start(bool is_core)
{
    if (is("glx")) {
        open_window();
        return;
    }
    EGLint count,
        wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_RED_SIZE, 8,
                    EGL_NONE};
    display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    assert(eglInitialize(display, NULL, NULL) && eglChooseConfig(display, wanted, &config, 1, &count) && count);
    surface = new_surface();
    context = new_context(EGL_NO_CONTEXT, is_core);
    assert(eglMakeCurrent(display, surface, surface, context));
}

static void swap(void)
{
    if (is("glx"))
        swap_window();
    else
        eglSwapBuffers(display, surface);
}

static void attach_shader(GLuint program, GLenum type, const char *body)
{
    const char *parts[] = {is("es") ? "#version 310 es\nprecision highp float;\n" : "#version 430\n", body};
    GLuint shader = glCreateShader(type);
    glShaderSource(shader, 2, parts, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

/* It fills the target, at a cost that its uniform sets. */
static GLuint new_program(void)
{
    GLuint program = glCreateProgram(), vertices;
    attach_shader(program, GL_VERTEX_SHADER,
                  "void main() { gl_Position = vec4(gl_VertexID == 1 ? 3. : -1., gl_VertexID == 2 ? 3. : -1., "
                  "0., 1.); }");
    attach_shader(
        program, GL_FRAGMENT_SHADER,
        "layout(location = 0) uniform int rounds; out vec4 colour; void main() { float x = gl_FragCoord.x;"
        "for (int i = 0; i < rounds; i++) x = sin(x) + gl_FragCoord.y; colour = vec4(fract(x)); }");
    glLinkProgram(program);
    glUseProgram(program);
    glGenVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
    glViewport(0, 0, SIDE, SIDE);
    return program;
}

static void draw(int rounds)
{
    glUniform1i(0, rounds);
    glDrawArrays(GL_TRIANGLES, 0, 3);
}

static GLuint new_texture(void)
{
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, SIDE, SIDE, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    return texture;
}

static GLuint new_framebuffer(void)
{
    GLuint framebuffer;
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, new_texture(), 0);
    return framebuffer;
}

static GLuint new_buffer(GLenum target, const void *data)
{
    GLuint buffer;
    glGenBuffers(1, &buffer);
    glBindBuffer(target, buffer);
    glBufferData(target, sizeof pixels, data, GL_DYNAMIC_DRAW);
    return buffer;
}

static void push(const char *name)
{
    glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, -1, name);
}

static void print_picture(void)
{
    uint32_t sum = 0;
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    for (size_t i = 0; i < sizeof pixels; i++)
        sum = sum * 31 + pixels[i];
    printf("picture %" PRIu32 ", error %u\n", sum, glGetError());
}

/* Each frame uploads a texture, draws three passes, and reads the picture back. It prints its own times. */
static void planted(void)
{
    static const char *const names[] = {"shadows", "lighting", "post"};
    static const int rounds[] = {30, 300, 30};
    start(true);
    new_program();
    GLuint targets[] = {new_framebuffer(), new_framebuffer(), 0}, queries[3][2];
    new_texture();
    glGenQueries(6, queries[0]);
    for (int frame = 0; frame < FRAMES; frame++) {
        glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        push("scene");
        for (int i = 0; i < 3; i++) {
            glBindFramebuffer(GL_FRAMEBUFFER, targets[i]);
            push(names[i]);
            glQueryCounter(queries[i][0], GL_TIMESTAMP);
            glClear(GL_COLOR_BUFFER_BIT);
            draw(rounds[i]);
            glQueryCounter(queries[i][1], GL_TIMESTAMP);
            glPopDebugGroup();
        }
        glPopDebugGroup();
        glReadPixels(0, 0, SIDE, SIDE / 2, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        swap();
        for (int i = 0; i < 3; i++) {
            GLuint64 from, to;
            glGetQueryObjectui64v(queries[i][0], GL_QUERY_RESULT, &from);
            glGetQueryObjectui64v(queries[i][1], GL_QUERY_RESULT, &to);
            printf("%s %" PRIu64 "\n", names[i], to - from);
        }
    }
    assert(glGetError() == GL_NO_ERROR);
}

/* One framebuffer and no timers, with the thread asleep in mid-pass. All drawing falls within glFinish. */
static void plain(void)
{
    start(true);
    new_program();
    for (int frame = 0; frame < FRAMES; frame++) {
        glClear(GL_COLOR_BUFFER_BIT);
        usleep(20000);
        draw(200);
        glFinish();
    }
}

/* It waits of its own accord only once, while it loads. */
static void finishes_once(void)
{
    start(true);
    new_program();
    draw(1);
    glFinish();
    for (int frame = 0; frame < FRAMES; frame++) {
        usleep(10000);
        draw(200);
        swap();
    }
}

static void names(void)
{
    start(true);
    GLuint first = new_program(), second = new_program(), compute = glCreateProgram();
    draw(1);
    glFlush();
    glObjectLabel(GL_PROGRAM, second, -1, "sky");
    draw(1);
    glFlush();
    draw(1);
    glUseProgram(first);
    draw(1);
    glObjectLabel(GL_FRAMEBUFFER, new_framebuffer(), 6, "mirror, cut");
    draw(1);
    glPushDebugGroup(GL_DEBUG_SOURCE_APPLICATION, 0, 5, "water, cut");
    draw(1);
    glPopDebugGroup();
    glDebugMessageInsert(GL_DEBUG_SOURCE_APPLICATION, GL_DEBUG_TYPE_MARKER, 0, GL_DEBUG_SEVERITY_LOW, -1,
                         "here");
    attach_shader(compute, GL_COMPUTE_SHADER, "layout(local_size_x = 1) in; void main() {}");
    glLinkProgram(compute);
    glObjectLabel(GL_PROGRAM, compute, -1, "particles");
    glUseProgram(compute);
    glDispatchCompute(4, 1, 1);
    glGenerateMipmap(GL_TEXTURE_2D);
    assert(glGetError() == GL_NO_ERROR);
}

static void transfers(void)
{
    GLuint cube;
    start(true);
    new_texture();
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 10, 10, GL_RGB, GL_UNSIGNED_SHORT_5_6_5, pixels);
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RG, GL_UNSIGNED_BYTE, pixels);
    glCreateTextures(GL_TEXTURE_CUBE_MAP, 1, &cube);
    glTextureStorage2D(cube, 1, GL_RGBA8, 8, 8);
    glGetTextureImage(cube, 0, GL_RGBA, GL_FLOAT, sizeof pixels, pixels);
    new_buffer(GL_PIXEL_UNPACK_BUFFER, pixels);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 16, 16, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    new_buffer(GL_PIXEL_PACK_BUFFER, NULL);
    glReadPixels(0, 0, 32, 32, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glCopyBufferSubData(GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER, 0, 0, 1000);
    glClearBufferSubData(GL_PIXEL_PACK_BUFFER, GL_R8, 0, 500, GL_RED, GL_UNSIGNED_BYTE, NULL);
    glGetBufferSubData(GL_PIXEL_PACK_BUFFER, 0, 300, pixels);
    glBufferSubData(GL_PIXEL_PACK_BUFFER, 0, 64, pixels);
    glMapBufferRange(GL_PIXEL_PACK_BUFFER, 0, 700, GL_MAP_READ_BIT);
    assert(glGetError() == GL_NO_ERROR);
}

static void print_message(GLenum source, GLenum type, GLuint id, GLenum severity, GLsizei length,
                          const char *text, const void *data)
{
    (void)source, (void)id, (void)severity, (void)length, (void)data;
    if (type == GL_DEBUG_TYPE_ERROR)
        printf("%s\n", text);
}

static void draw_immediately(float shade)
{
    glBegin(GL_TRIANGLES);
    glColor3f(shade, 0, 1);
    glVertex2f(-1, -1);
    glVertex2f(shade, -1);
    glVertex2f(-1, 1);
    glEnd();
}

static void use_lists(void)
{
    glNewList(1, GL_COMPILE);
    draw_immediately(0.5F);
    glFlush();
    glEndList();
    glNewList(2, GL_COMPILE_AND_EXECUTE);
    draw_immediately(0.25F);
    glEndList();
    glNewList(3, GL_COMPILE);
    glVertex2f(1, 1);
    glEndList();
    glFlush();
    glBegin(GL_POINTS);
    glCallList(3);
    glEnd();
    glFlush();
    glCallList(1);
    print_picture();
}

/* They are never generated, which this profile allows, and so may be ones that the recorder has. */
static void use_own_query_names(void)
{
    for (GLuint query = 1; query <= 40; query++) {
        GLuint samples, was_query = glIsQuery(query);
        glBeginQuery(GL_SAMPLES_PASSED, query);
        draw_immediately((float)query / 40);
        glEndQuery(GL_SAMPLES_PASSED);
        glFlush();
        glGetQueryObjectuiv(query, GL_QUERY_RESULT, &samples);
        printf("query %u: %u, %u samples\n", query, was_query, samples);
    }
}

static void use_query_buffer(void)
{
    GLint bound;
    memset(pixels, 7, sizeof pixels);
    GLuint buffer = new_buffer(GL_QUERY_BUFFER, pixels);
    draw_immediately(1);
    glFinish();
    glGetIntegerv(GL_QUERY_BUFFER_BINDING, &bound);
    glGetBufferSubData(GL_QUERY_BUFFER, 0, sizeof pixels, pixels);
    printf("bound %d, intact %d\n", (GLuint)bound == buffer,
           memcmp(pixels, pixels + 1, sizeof pixels - 1) == 0);
}

/* All that it prints must be the same when it is recorded. */
static void state(void)
{
    start(false);
    glEnable(GL_DEBUG_OUTPUT);
    glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS);
    glDebugMessageCallback(print_message, NULL);
    glEnable(0x1234);
    glClear(GL_COLOR_BUFFER_BIT);
    glFinish();
    printf("pending error %u\n", glGetError());
    use_lists();
    use_own_query_names();
    glBeginQuery(GL_TIME_ELAPSED, 1000);
    use_query_buffer();
    glEndQuery(GL_TIME_ELAPSED);
    glPopDebugGroup();
    print_picture();
    if (!is("glx")) {
        EGLBoolean switched = eglMakeCurrent(display, surface, surface, pixels);
        draw_immediately(0);
        glFinish();
        printf("switched %u, error %d\n", switched, eglGetError());
    }
    fflush(stdout);
    if (fork() == 0)
        exit(0);
    wait(NULL);
}

static void *produce(void *fence)
{
    EGLContext shared = new_context(context, true);
    assert(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, shared));
    new_program();
    new_framebuffer();
    push("produce");
    draw(20);
    glPopDebugGroup();
    *(GLsync *)fence = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    glFlush();
    assert(glGetError() == GL_NO_ERROR);
    eglReleaseThread();
    eglDestroyContext(display, shared);
    return NULL;
}

static void *take_over(void *unused)
{
    eglBindAPI(is("es") ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    assert(eglMakeCurrent(display, surface, surface, context));
    glPopDebugGroup();
    push("moved");
    draw(1);
    glPopDebugGroup();
    assert(glGetError() == GL_NO_ERROR);
    eglTerminate(display);
    return unused;
}

static void threads(void)
{
    pthread_t thread, producers[3];
    GLsync fences[3];
    start(true);
    new_program();
    for (int i = 0; i < 3; i++)
        pthread_create(&producers[i], NULL, produce, &fences[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(producers[i], NULL);
    glClientWaitSync(fences[0], 0, UINT64_MAX);
    glWaitSync(fences[1], 0, GL_TIMEOUT_IGNORED);
    push("consume");
    draw(1);
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    pthread_create(&thread, NULL, take_over, NULL);
    pthread_join(thread, NULL);
}

static void windows(void)
{
    start(true);
    EGLSurface surfaces[] = {surface, new_surface()};
    for (int i = 0; i < 2 * FRAMES; i++) {
        surface = surfaces[i % 2];
        eglMakeCurrent(display, surface, surface, context);
        glClear(GL_COLOR_BUFFER_BIT);
        swap();
    }
}

/* More passes than can be under way, and no flush. */
static void flood(void)
{
    start(true);
    for (int i = 0; i < 5000; i++) {
        push("tiny");
        glClear(0);
        glPopDebugGroup();
    }
}

static void unswapped(void)
{
    start(true);
    glClear(GL_COLOR_BUFFER_BIT);
    _exit(0);
}

static void closed_display(void)
{
    for (int i = 0; i < 4; i++) {
        start(true);
        glClear(GL_COLOR_BUFFER_BIT);
        glFinish();
        glClear(GL_COLOR_BUFFER_BIT);
        assert(glGetError() == GL_NO_ERROR);
        close_display();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"planted", planted},
                 {"plain", plain},
                 {"names", names},
                 {"transfers", transfers},
                 {"state", state},
                 {"threads", threads},
                 {"windows", windows},
                 {"flood", flood},
                 {"unswapped", unswapped},
                 {"closed-display", closed_display},
                 {"finishes-once", finishes_once}};
    flavour = argc > 2 ? argv[2] : flavour;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
