{# The labelling config of every task. Label Studio escapes the values of Text, Header, Label and
   Choice tags, so users' text goes only into those. It also escapes < > and & in a Style, so the CSS
   has none. It refuses a new config that lacks a tag of some annotation, so tags keep their names. #}
{% macro line(text, class="") %}<View className="{{ class }}"><Header value="{{ text }}" size="5"/></View>{% endmacro %}
{% macro note(title, name, value, class="") %}
<View className="labeler-note {{ class }}">
        <Header value="{{ title }}" size="5"/>
        <Text name="{{ name }}" value="{{ value }}" selectionEnabled="false"/>
      </View>
{%- endmacro %}
{% macro key(keys, does, class="") %}<View className="{{ class }}"><Header value="{{ keys }}" size="5"/><Header value="{{ does }}" size="5"/></View>{% endmacro %}
{% macro option(tag, x) -%}
{% if x.is_former %}<View className="labeler-former">{% elif x.key == no_key and tag == "Label" %}<View className="labeler-keyless">{% endif -%}
<{{ tag }} value="{{ x.shown }}"{% if x.stored != x.shown %} alias="{{ x.stored }}"{% endif %} hotkey="{{ x.key }}"
{%- if x.hint %} hint="{{ x.hint | literal }} "{% endif %}
{%- if tag == "Choice" %} style="color: {{ x.colour }}"{% else %} background="{{ x.colour }}"{% endif %}
{%- if tag == "Label" and by_word and task.finds_spans %} granularity="word"{% endif %}/>
{%- if x.is_former or (x.key == no_key and tag == "Label") %}</View>{% endif %}
{%- endmacro %}
{% macro ours(name, hotkey) %}<Choice value="{{ our_name(name) }}"{% if our_name(name) != name %} alias="{{ name }}"{% endif %} hotkey="{{ hotkey }}"/>{% endmacro %}
{% set current = labels | rejectattr("is_former") | list %}
{% set topics = categories | rejectattr("is_former") | list %}
{% set numbers = (current or [bare]) | map(attribute="key") | join(" ") | replace("1 2 3 4 5 6 7 8", "1–8") %}
{% set can_be_empty = task.finds_aspects %}
<View className="labeler">
  <!-- Made by labeler, which keeps it up to date until it is edited. Checksum: -->
  <Style>
{% filter indent(4, first=true) %}{% include "screen.css" %}{% endfilter %}

  </Style>
  <View className="labeler-row">
    <View className="labeler-work">
      {{ line("$labeler_progress", "labeler-progress") }}
{% if not task.has_spans %}
      <View className="labeler-post">
        <Text name="text" value="$text" selectionEnabled="false"/>
      </View>
{% endif %}
{% if task.labels_whole_post %}
      <Choices name="sentiment" toName="text" choice="single-radio" showInline="true" required="true" requiredMessage="Choose an answer first.">
        <!-- A choice's key would untick it. Each key ticks this one first, so it never does. -->
        <View style="display: none"><Choice value=":" hotkey="{{ current | map(attribute='key') | join(',') }},9"/></View>
  {% for label in labels %}
        {{ option("Choice", label) }}
  {% endfor %}
        {{ ours("Unusable", "9") }}
      </Choices>
      <View className="labeler-hints">
        {{ line("Nothing is chosen yet. Press one of %s." % numbers, "labeler-if-unchosen") }}
      </View>
{% else %}
      <View className="labeler-marking" visibleWhen="choice-unselected" whenTagName="verdict">
  {% if task.has_spans %}
        <Labels name="aspect" toName="text">
    {% for label in labels + ([bare] if bare else []) %}
          {{ option("Label", label) }}
    {% endfor %}
        </Labels>
    {% set post %}
        <View className="labeler-post">
          <Text name="text" value="$text" showLabels="true"{% if not task.finds_spans %} selectionEnabled="false"{% endif %}/>
        </View>
    {% endset %}
{{ post if labels or not categories else "" -}}
    {% if categories %}
        <View className="labeler-categories">
      {% if labels %}
          {{ line("Category of a mark", "labeler-heading") }}
      {% endif %}
          <Labels name="category" toName="text">
      {% for category in categories %}
            {{ option("Label", category) }}
      {% endfor %}
          </Labels>
        </View>
{{ "" if labels else post -}}
    {% endif %}
  {% else %}
        <View className="labeler-earlier">
          {{ line("Its answer from before there were categories", "labeler-heading") }}
          <Choices name="sentiment" toName="text" showInline="true">
    {% for label in labels %}
            {{ option("Choice", label._replace(key=no_key, is_former=true)) }}
    {% endfor %}
            <View className="labeler-former labeler-unusable">{{ ours("Unusable", no_key) }}</View>
          </Choices>
        </View>
  {% endif %}
  {% if task.has_implicit %}
        <View className="labeler-implicit">
          {{ line("Aspects that no words name" if task.has_spans else "The %s for each category that the post is about" % noun, "labeler-heading") }}
          <Choices name="implicit" toName="text" choice="multiple" showInline="true">
    {% for category in topics %}
            <View className="labeler-topic">
      {% if labels %}
              <Header value="{{ category.name | literal }}" size="5"/>
      {% endif %}
      {% if not task.has_spans and category.key != no_key %}
              {{ line(category.key, "labeler-topic-key labeler-with-script") }}
      {% endif %}
              <View className="labeler-answers">
      {% for answer in implicit_buttons(category) %}
                {{ option("Choice", answer) }}
      {% endfor %}
              </View>
            </View>
    {% endfor %}
          </Choices>
        </View>
  {% endif %}
      </View>
      <View visibleWhen="choice-selected" whenTagName="verdict">
        <View className="labeler-outcome">
  {% if can_be_empty %}
          <View visibleWhen="choice-selected" whenTagName="verdict" whenChoiceValue="No aspect"><Header value="No aspect. Press 0 again to {{ 'mark words' if task.has_spans else 'choose categories' }}." size="5"/></View>
  {% endif %}
          <View visibleWhen="choice-selected" whenTagName="verdict" whenChoiceValue="Unusable"><Header value="Unusable. Press 9 again to label it." size="5"/></View>
        </View>
  {% if task.has_spans %}
        <View className="labeler-plain">
          <Text name="plain" value="$text" selectionEnabled="false"/>
        </View>
  {% endif %}
  {% if can_be_empty %}
        <!-- Label Studio submits hidden marks too. This goes with them, to say that they were hidden. -->
        <View style="display: none"><Number name="marks_hidden" toName="text" defaultValue="1" hotkey="{{ no_key }}"/></View>
  {% endif %}
      </View>
  {% if categories and task.has_spans %}
      <!-- This tells a mark that was left without a category from one made before there were any. -->
      <View style="display: none"><Number name="categories_shown" toName="text" defaultValue="1" hotkey="{{ no_key }}"/></View>
  {% endif %}
      <Choices name="verdict" toName="text" choice="single" showInline="true">
  {% if can_be_empty %}
        {{ ours("No aspect", "0") }}
  {% endif %}
        {{ ours("Unusable", "9") }}
      </Choices>
      <View className="labeler-hints">
        <View visibleWhen="choice-unselected" whenTagName="verdict">
  {% if categories and task.has_spans %}
          {{ line("A mark has no category. Press the category's key, or click it." if labels else "A mark has no category. Click the mark, then its category.", "labeler-if-uncategorised") }}
  {% endif %}
  {% if not task.has_spans %}
          {{ line("Nothing is chosen yet. If no category applies, press 0.", "labeler-if-unmarked") }}
  {% elif task.finds_spans %}
          {{ line("No marks. If the post has no aspect, press 0.", "labeler-if-unmarked") }}
    {% if labels or categories %}
          {{ line("A key changes this mark. Esc lets go of it.", "labeler-if-selected") }}
    {% endif %}
          {{ line("Marks overlap. Remove one, unless you drew over an untouched suggestion: that goes by itself." + (" The same words can be marked once for each category." if categories else ""), "labeler-if-overlapping") }}
  {% endif %}
  {% if labels and task.has_spans %}
          {{ line("Give every mark a %s: click it, then press one of %s." % (noun, numbers), "labeler-if-undecided") }}
  {% endif %}
        </View>
      </View>
{% endif %}
      {{ line("$labeler_returned_to", "labeler-returned") }}
      {{ note("Why this post", "reason", "$why_this_post", "labeler-why") }}
      <!-- A Header, since Label Studio refuses a task that lacks the key of a Text. -->
      <View className="labeler-note labeler-others">
        <Header value="What other posts in the pool say" size="5"/>
        {{ line("$labeler_other_posts", "labeler-prose") }}
      </View>
      {{ note("Background (generated, may be wrong)", "context", "$context") }}
    </View>
    <View className="labeler-picture">
      {{ line("$labeler_no_picture", "labeler-missing") }}
      <Image name="image" value="$image" zoomControl="true" maxHeight="70vh"/>
    </View>
  </View>
{% if task.scheme.guideline.strip() or described %}
  <View className="labeler-guide">
  {% if task.scheme.guideline.strip() %}
    <View className="labeler-guideline">
      {{ line("Guideline", "labeler-heading") }}
      {{ line(task.scheme.guideline.strip() | literal | lines, "labeler-prose") }}
    </View>
  {% endif %}
  {% if described %}
    <View>
      {{ line("What the names mean", "labeler-heading") }}
      <View className="labeler-meanings">
    {% for each in described %}
        {{ key(each.name | literal, each.hint | literal) }}
    {% endfor %}
      </View>
    </View>
  {% endif %}
  </View>
{% endif %}
  <View className="labeler-help">
{% if task.labels_whole_post %}
    {{ line("Judge the post as a whole, with its picture.") }}
{% elif not task.has_spans %}
    {{ line("Leave out the categories that the post says nothing about. A second click takes an answer back.") }}
{% elif task.finds_spans %}
    {{ line("An aspect is a person, place or thing that the post is about. Mark the words that name it.") }}
  {% if categories %}
    {{ line("If no words name it, as with the service in “We waited an hour”, tick it under “Aspects that no words name”.") }}
  {% endif %}
{% else %}
    {{ line("Each mark is an aspect: something that the post is about. Say how the author feels about it.") }}
{% endif %}
{% if categories and labels and task.has_spans %}
    {{ line("Every mark needs a category. The Regions panel shows each one's.", "labeler-without-script") }}
{% endif %}
    {{ line("A post is unusable if it is spam, garbled, or in a language that you cannot read.") }}
    <View className="labeler-keys">
{% if task.labels_whole_post %}
      {{ key(numbers, "Choose") }}
{% elif not task.has_spans %}
      {{ key("Letter, " + numbers, "A category, then its " + noun, "labeler-with-script") }}
{% else %}
  {% if task.finds_spans %}
      {{ key(numbers if labels or not categories else "Letter", "Then select words to mark them") }}
  {% endif %}
  {% if labels %}
      {{ key(numbers, "Change the mark that you clicked") }}
  {% endif %}
  {% if categories %}
      {{ key("Letter", "Its category, or that of the next words" if task.finds_spans else "Its category") }}
      {{ key("Ctrl+D", "Copy it, to give it a second category") }}
    {% if task.has_implicit %}
      {{ key("Enter", "In place of words, if none name the aspect", "labeler-with-script") }}
    {% endif %}
  {% endif %}
      {{ key("Esc", "Let go of it, to mark other words" if task.finds_spans else "Let go of it") }}
  {% if task.finds_spans %}
      {{ key("Backspace", "Remove it (or drag an edge to resize)") }}
  {% endif %}
      {{ key("Alt+.", "Go to the next mark") }}
      {{ key("Ctrl+Z", "Undo") }}
{% endif %}
{% if can_be_empty %}
      {{ key("0", "No aspect") }}
{% endif %}
      {{ key("9", "Unusable") }}
      {{ key("Ctrl+Enter", "Submit (Mac: Cmd+Enter)") }}
      {{ key("Ctrl+Space", "Skip (Mac: Option+Enter)") }}
    </View>
  </View>
</View>
