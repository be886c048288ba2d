{# The labelling config of every task. Label Studio escapes Text and Header tags, so users' text goes
   only into those. It also escapes < > and & in a Style, so the CSS has none. Label Studio refuses
   a new config that lacks a tag or label of some annotation, so those keep their names. #}
{% macro line(text, class="") %}<View className="{{ class }}"><Header value="{{ text }}" size="5"/></View>{% endmacro %}
{% macro note(title, name, value, class="") %}
<View className="labeler-note {{ class }}">
        <Header value="{{ title }}" size="5"/>
        <Text name="{{ name }}" value="{{ value }}" selectionEnabled="false"/>
      </View>
{%- endmacro %}
{% macro key(keys, does) %}<View><Header value="{{ keys }}" size="5"/><Header value="{{ does }}" size="5"/></View>{% endmacro %}
{% set numbers = (labels or bare) | map(attribute="key") | join(" ") %}
<View className="labeler">
  <!-- Made by labeler, which keeps it up to date until it is edited. Checksum: -->
  <Style>
{% filter indent(4, first=true) %}{% include "screen.css" %}{% endfilter %}

  </Style>
  <View className="labeler-row">
    <View className="labeler-work">
      {{ line("$labeler_progress", "labeler-progress") }}
{% if task.labels_whole_post %}
      <View className="labeler-post">
        <Text name="text" value="$text" selectionEnabled="false"/>
      </View>
      <Choices name="sentiment" toName="text" choice="single-radio" showInline="true" required="true" requiredMessage="Choose an answer first.">
        <!-- A choice's key would untick it. Each key ticks this one first, so it never does. -->
        <Choice value="Undecided" hotkey="{{ labels | map(attribute='key') | join(',') }},9"/>
  {% for label in labels %}
        <Choice value="{{ label.name }}" hotkey="{{ label.key }}" hint="{{ label.description }}"/>
  {% endfor %}
        <Choice value="Unusable" hotkey="9"/>
      </Choices>
      <View className="labeler-hints">
        {{ line("Nothing is chosen yet. Press one of %s." % numbers, "labeler-if-unchosen") }}
      </View>
{% else %}
      <View className="labeler-marking" visibleWhen="choice-unselected" whenTagName="verdict">
        <Labels name="aspect" toName="text">
  {% for label in labels + bare %}
          <Label value="{{ label.name }}" background="{{ label.colour }}" hotkey="{{ label.key }}" hint="{{ label.description }}"{% if by_word and task.finds_spans %} granularity="word"{% endif %}/>
  {% endfor %}
        </Labels>
        <View className="labeler-post">
          <Text name="text" value="$text" showLabels="true"{% if not task.finds_spans %} selectionEnabled="false"{% endif %}/>
        </View>
      </View>
      <View visibleWhen="choice-selected" whenTagName="verdict">
        <View className="labeler-outcome">
  {% if task.finds_spans %}
          <View visibleWhen="choice-selected" whenTagName="verdict" whenChoiceValue="No aspect"><Header value="No aspect. Press 0 again to mark words." size="5"/></View>
  {% endif %}
          <View visibleWhen="choice-selected" whenTagName="verdict" whenChoiceValue="Unusable"><Header value="Unusable. Press 9 again to label it." size="5"/></View>
        </View>
        <View className="labeler-plain">
          <Text name="plain" value="$text" selectionEnabled="false"/>
        </View>
  {% if task.finds_spans %}
        <!-- Label Studio submits hidden marks too. This goes with them, to say that they were hidden. -->
        <View style="display: none"><Number name="marks_hidden" toName="text" defaultValue="1" hotkey="f19"/></View>
  {% endif %}
      </View>
      <Choices name="verdict" toName="text" choice="single" showInline="true">
  {% if task.finds_spans %}
        <Choice value="No aspect" hotkey="0"/>
  {% endif %}
        <Choice value="Unusable" hotkey="9"/>
      </Choices>
      <View className="labeler-hints">
        <View visibleWhen="choice-unselected" whenTagName="verdict">
  {% if task.finds_spans %}
          {{ line("No marks. If the post has no aspect, press 0.", "labeler-if-unmarked") }}
    {% if task.judges_sentiment %}
          {{ line("A key changes this mark. Esc lets go of it.", "labeler-if-selected") }}
    {% endif %}
          {{ line("Marks overlap. Remove one, unless you drew over an untouched suggestion: that goes by itself.", "labeler-if-overlapping") }}
  {% else %}
          {{ line("Give every mark a sentiment: click it, then press one of %s." % numbers, "labeler-if-undecided") }}
  {% endif %}
        </View>
      </View>
{% endif %}
      {{ line("$labeler_returned_to", "labeler-returned") }}
      {{ note("Why this post", "reason", "$why_this_post", "labeler-why") }}
      {{ note("Background (generated, may be wrong)", "context", "$context") }}
    </View>
    <View className="labeler-picture">
      {{ line("$labeler_no_picture", "labeler-missing") }}
      <Image name="image" value="$image" zoomControl="true" maxHeight="70vh"/>
    </View>
  </View>
  <View className="labeler-help">
{% if task.labels_whole_post %}
    {{ line("Judge the post as a whole, with its picture.") }}
{% elif task.finds_spans %}
    {{ line("An aspect is a person, place or thing that the post is about. Mark the words that name it.") }}
{% else %}
    {{ line("Each mark is an aspect: something that the post is about. Say how the author feels about it.") }}
{% endif %}
    {{ line("A post is unusable if it is spam, garbled, or in a language that you cannot read.") }}
    <View className="labeler-keys">
{% if task.labels_whole_post %}
      {{ key(numbers, "Choose") }}
{% else %}
  {% if task.finds_spans %}
      {{ key(numbers, "Then select words to mark them") }}
  {% endif %}
  {% if task.judges_sentiment %}
      {{ key(numbers, "Change the mark that you clicked") }}
  {% endif %}
      {{ key("Esc", "Let go of it, to mark other words" if task.finds_spans else "Let go of it") }}
  {% if task.finds_spans %}
      {{ key("Backspace", "Remove it (or drag an edge to resize)") }}
  {% endif %}
      {{ key("Alt+.", "Go to the next mark") }}
      {{ key("Ctrl+Z", "Undo") }}
  {% if task.finds_spans %}
      {{ key("0", "No aspect") }}
  {% endif %}
{% endif %}
      {{ key("9", "Unusable") }}
      {{ key("Ctrl+Enter", "Submit (Mac: Cmd+Enter)") }}
      {{ key("Ctrl+Space", "Skip (Mac: Option+Enter)") }}
    </View>
  </View>
</View>
