import java.io.IOException;

/** The gate of tests/workloads/workload.h, for workloads in Java. */
final class Gate {
    static void pass(String word) throws IOException {
        if (System.getenv("WORKLOAD_GATE") == null)
            return;
        System.err.println(word);
        for (int read = 0; read != '\n' && read >= 0; read = System.in.read()) {
        }
    }
}
