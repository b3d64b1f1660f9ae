using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Reflection;

namespace Reckon.Tests.Playing
{
    /// <summary>Gives a value as the function dump in script_test.go gives its counterpart.</summary>
    internal static class Dump
    {
        public static object? Of(object? value) => value switch
        {
            null or string or bool or float or double => value,
            byte[] bytes => Bytes.ToHex(bytes),
            IFormattable number => number.ToString(null, CultureInfo.InvariantCulture),
            IDictionary map => map.Keys.Cast<object>().ToDictionary(key => JsonWriter.Text(Of(key)), key => Of(map[key])),
            HashSet<int> set => set.ToDictionary(key => JsonWriter.Text(Of(key)), _ => new Hashtable()),
            IEnumerable items => items.Cast<object>().Select(Of).ToList(),
            _ => new SortedDictionary<string, object?>(
                value.GetType().GetFields(BindingFlags.Instance | BindingFlags.Public).ToDictionary(field => field.Name, field => Of(field.GetValue(value))),
                StringComparer.Ordinal),
        };
    }
}
