using System;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using System.Reflection;
using System.Text.RegularExpressions;

namespace Reckon.Tests
{
    /// <summary>Marks a static method without parameters as a test. It fails by throwing.</summary>
    [AttributeUsage(AttributeTargets.Method)]
    internal sealed class TestAttribute : Attribute
    {
    }

    /// <summary>
    /// Marks a static method that a Go test runs by name, such as one that needs a server. Its parameters are
    /// strings or numbers, and come from the command line. It fails by throwing.
    /// </summary>
    [AttributeUsage(AttributeTargets.Method)]
    internal sealed class CommandAttribute : Attribute
    {
    }

    /// <summary>
    /// With no arguments, or a regular expression for "Class.Method", runs the tests. With "run Class.Method" and
    /// its arguments, runs a command.
    /// </summary>
    internal static class Program
    {
        private static int Main(string[] args)
        {
            if (args.Length >= 2 && args[0] == "run")
            {
                return RunCommand(args[1], args.Skip(2).ToArray());
            }
            return RunTests(new Regex(args.FirstOrDefault() ?? ""));
        }

        private static int RunTests(Regex filter)
        {
            MethodInfo[] tests = Marked<TestAttribute>().Where(test => filter.IsMatch(NameOf(test))).ToArray();
            int failed = 0;
            foreach (MethodInfo test in tests)
            {
                var watch = Stopwatch.StartNew();
                bool passed = Invoke(test, Array.Empty<object>());
                Console.WriteLine($"{(passed ? "ok  " : "FAIL")} {NameOf(test)} ({watch.ElapsedMilliseconds} ms)");
                failed += passed ? 0 : 1;
            }
            Console.WriteLine($"{tests.Length} tests, {failed} failed");
            return tests.Length > 0 && failed == 0 ? 0 : 1;
        }

        private static int RunCommand(string name, string[] args)
        {
            MethodInfo? command = Marked<CommandAttribute>().SingleOrDefault(method => NameOf(method) == name);
            if (command == null || command.GetParameters().Length != args.Length)
            {
                Console.Error.WriteLine($"There is no command {name} with {args.Length} arguments.");
                return 2;
            }
            object[] values = command.GetParameters()
                .Select((parameter, i) => Convert.ChangeType(args[i], parameter.ParameterType, CultureInfo.InvariantCulture))
                .ToArray();
            return Invoke(command, values) ? 0 : 1;
        }

        private static bool Invoke(MethodInfo method, object[] args)
        {
            try
            {
                method.Invoke(null, args);
                return true;
            }
            catch (TargetInvocationException e)
            {
                Console.Error.WriteLine($"{NameOf(method)}: {e.InnerException}");
                return false;
            }
        }

        // Instance methods are listed too, so that a test that lacks "static" fails rather than goes unseen.
        private static IOrderedEnumerable<MethodInfo> Marked<T>()
            where T : Attribute =>
            typeof(Program).Assembly.GetTypes()
                .SelectMany(type => type.GetMethods(
                    BindingFlags.Static | BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic))
                .Where(method => method.IsDefined(typeof(T)))
                .OrderBy(NameOf, StringComparer.Ordinal);

        private static string NameOf(MethodInfo method) => $"{method.DeclaringType!.Name}.{method.Name}";
    }
}
