import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/**
 * usage: Waits monitor|lock|collector|pinned
 *
 * Eight threads take turns at a monitor or a lock whose holder sleeps, or compute while another
 * collects garbage. Beside them a pool has nothing to do. Or a virtual thread reads a pipe, which
 * keeps its carrier.
 */
public class Waits {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();
    static volatile boolean over;
    static volatile Object garbage;

    interface Task {
        void run() throws Exception;
    }

    static void refreshCache() throws Exception {
        Thread.sleep(10);
    }

    static void viaMonitor() throws Exception {
        synchronized (monitor) {
            refreshCache();
        }
        Thread.sleep(2);
    }

    static void viaLock() throws Exception {
        lock.lock();
        try {
            refreshCache();
        } finally {
            lock.unlock();
        }
        Thread.sleep(2);
    }

    static void allocate() {
        garbage = new byte[64];
    }

    static void awaitChild() throws Exception {
        new ProcessBuilder("sleep", "0.2").start().getInputStream().read();
    }

    static Runnable repeatedly(Task task) {
        return () -> {
            try {
                while (!over)
                    task.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
    }

    static Thread start(String scene, int number) throws Exception {
        Task task = scene.equals("monitor") ? Waits::viaMonitor
                  : scene.equals("lock")    ? Waits::viaLock
                  : number == 0             ? System::gc
                                            : Waits::allocate;

        if (scene.equals("pinned"))
            return (Thread)Thread.class.getMethod("startVirtualThread", Runnable.class)
                .invoke(null, repeatedly(Waits::awaitChild));
        Thread thread = new Thread(repeatedly(task), "worker-" + number);
        thread.start();
        return thread;
    }

    public static void main(String[] words) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(3);
        Thread[] threads = new Thread[words[0].equals("pinned") ? 1 : 8];

        for (int i = 0; i < 3; i++)
            pool.submit(() -> {}).get();
        Gate.pass("ready");
        for (int i = 0; i < threads.length; i++)
            threads[i] = start(words[0], i);
        Thread.sleep(1500);
        over = true;
        for (Thread thread : threads)
            thread.join();
        Gate.pass("done");
        pool.shutdown();
    }
}
