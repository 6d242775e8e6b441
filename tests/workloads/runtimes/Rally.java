import java.nio.ByteBuffer;
import java.nio.channels.Pipe;

/**
 * usage: Rally TRIPS
 *
 * Two threads pass a byte back and forth, 30 frames deep with those of the JDK. It is to be run on
 * one CPU, and prints what tests/workloads/offwake/rally.c does.
 */
public class Rally {
    static final int LAP = 1024;
    static long bestLap = Long.MAX_VALUE;

    static void pass(int depth, Pipe out, Pipe in, ByteBuffer buffer, boolean serves) throws Exception {
        if (depth > 0) {
            pass(depth - 1, out, in, buffer, serves);
            return;
        }
        if (!serves)
            in.source().read(buffer.clear());
        out.sink().write(buffer.clear());
        if (serves)
            in.source().read(buffer.clear());
    }

    static void play(int trips, Pipe out, Pipe in, boolean serves) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(1);

        try {
            for (int lap = 0; lap < trips / LAP; lap++) {
                long began = System.nanoTime();
                for (int i = 0; i < LAP; i++)
                    pass(21, out, in, buffer, serves);
                if (serves)
                    bestLap = Math.min(bestLap, System.nanoTime() - began);
            }
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    static void rally(int trips) throws Exception {
        Pipe there = Pipe.open(), back = Pipe.open();
        Thread partner = new Thread(() -> play(trips, back, there, false));

        bestLap = Long.MAX_VALUE;
        partner.start();
        play(trips, there, back, true);
        partner.join();
    }

    public static void main(String[] words) throws Exception {
        int trips = Integer.parseInt(words[0]);

        rally(30 * LAP);
        Gate.pass("ready");
        rally(trips);
        System.out.println("{\"switches\": " + 2 * trips + ", \"best_lap_ns\": " + bestLap / (2 * LAP) + "}");
        Gate.pass("done");
    }
}
