import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;

/**
 * usage: Maze [THREADS [WAITS]]
 *
 * Threads that nap at the end of random chains of calls, and run them without napping in between,
 * so that they get compiled. A class that is loaded halfway has that code thrown away. Before each
 * nap a thread takes Java's own stack trace. The distinct ones are printed with their counts.
 */
public class Maze {
    static final Map<String, Integer> seen = new ConcurrentHashMap<>();
    static final int KINDS = 6;
    static volatile Turn turn = new Turn();
    static volatile Object garbage;

    static long note() {
        StackTraceElement[] trace = new Throwable().getStackTrace();
        StringJoiner frames = new StringJoiner("\", \"", "[\"", "\"]");

        for (int i = 1; i < trace.length; i++) {
            StackTraceElement at = trace[i];
            String place = " (" + at.getFileName() + ":" + at.getLineNumber() + ")";
            frames.add(at.getClassName() + "." + at.getMethodName()
                       + (at.getLineNumber() > 0 && at.getFileName() != null ? place : ""));
        }
        seen.merge(frames.toString(), 1, Integer::sum);
        return 1;
    }

    static void nap() throws Exception {
        Thread.sleep(note());
    }

    static class Turn {
        void take(int path, boolean naps) throws Exception {
            goOn(path, naps);
        }
    }

    static class OtherTurn extends Turn {
        @Override
        void take(int path, boolean naps) throws Exception {
            garbage = new byte[4096];
            goOn(path, naps);
        }
    }

    interface Step {
        void take() throws Exception;
    }

    static void plain(int path, boolean naps) throws Exception {
        goOn(path, naps);
    }

    static void locked(int path, boolean naps) throws Exception {
        synchronized (new Object()) {
            goOn(path, naps);
        }
    }

    static void byLambda(int path, boolean naps) throws Exception {
        Step step = () -> goOn(path, naps);
        step.take();
    }

    static void withMany(int path, boolean naps, long a, long b, long c, long d, long e, long f)
        throws Exception {
        if (a + b + c + d + e + f > 0)
            goOn(path, naps);
    }

    static final Method PLAIN = plainMethod();

    static Method plainMethod() {
        try {
            return Maze.class.getDeclaredMethod("plain", int.class, boolean.class);
        } catch (NoSuchMethodException e) {
            throw new IllegalStateException(e);
        }
    }

    static void goOn(int path, boolean naps) throws Exception {
        int rest = path / KINDS;

        if (path == 0 && naps)
            nap();
        if (path == 0)
            return;
        switch (path % KINDS) {
        case 0: plain(rest, naps); break;
        case 1: locked(rest, naps); break;
        case 2: byLambda(rest, naps); break;
        case 3: withMany(rest, naps, 1, 2, 3, 4, 5, path); break;
        case 4: turn.take(rest, naps); break;
        default: PLAIN.invoke(null, rest, naps);
        }
    }

    static void wander(int seed, int waits) throws Exception {
        Random dice = new Random(seed);

        for (int i = 0; i < waits; i++) {
            if (seed == 0 && i == waits / 2)
                turn = (Turn)Class.forName("Maze$OtherTurn").getDeclaredConstructor().newInstance();
            if (seed == 0 && i % 50 == 49)
                System.gc();
            for (int k = 0; k <= 200; k++)
                goOn(dice.nextInt(KINDS * KINDS * KINDS * KINDS), k == 200);
        }
    }

    public static void main(String[] words) throws Exception {
        int count = words.length > 0 ? Integer.parseInt(words[0]) : 8;
        int waits = words.length > 1 ? Integer.parseInt(words[1]) : 100;
        List<Thread> threads = new ArrayList<>();

        for (int i = 0; i < count; i++) {
            int seed = i;
            threads.add(new Thread(() -> {
                try {
                    wander(seed, waits);
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            }, "wanderer-" + i));
        }
        Gate.pass("ready");
        threads.forEach(Thread::start);
        for (Thread thread : threads)
            thread.join();
        seen.forEach((frames, times)
                         -> System.out.println("{\"frames\": " + frames + ", \"count\": " + times + "}"));
        Gate.pass("done");
    }
}
